package slacksim

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"ompbot/e2e/room"
)

type file struct {
	room.File
	id     string
	length int
	shared bool
}

func (s *Sim) describe(f *file) object {
	return object{
		"id": f.id, "name": f.Name, "mimetype": f.MediaType, "size": len(f.Data),
		"url_private_download": s.server.URL + "/download/" + f.id,
	}
}

func (s *Sim) fileInfo(form url.Values) object {
	if f := s.files[form.Get("file")]; f != nil && f.shared {
		return object{"file": s.describe(f)}
	}
	return failure("file_not_found")
}

func (s *Sim) startUpload(form url.Values) object {
	length, _ := strconv.Atoi(form.Get("length"))
	if length <= 0 || form.Get("filename") == "" {
		return s.violation("invalid_arguments", "an upload needs a name and a length")
	}
	f := &file{id: s.newID("F"), length: length, File: room.File{Name: form.Get("filename")}}
	s.files[f.id] = f
	return object{"file_id": f.id, "upload_url": s.server.URL + "/upload/" + f.id}
}

func (s *Sim) serveUpload(w http.ResponseWriter, r *http.Request) {
	part, _, err := r.FormFile("file")
	var data []byte
	if err == nil {
		defer part.Close()
		data, err = io.ReadAll(part)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	s.call(w, r, UploadURL, string(data), func() (int, []byte) {
		f := s.files[r.PathValue("id")]
		if f == nil || f.length != len(data) {
			return http.StatusBadRequest, encode(s.violation("bad_upload", "%d bytes, which is not the length announced", len(data)))
		}
		f.Data, f.MediaType = data, http.DetectContentType(data)
		return http.StatusOK, []byte("OK")
	})
}

func (s *Sim) completeUpload(form url.Values) object {
	var named []struct{ ID string }
	if err := json.Unmarshal([]byte(form.Get("files")), &named); err != nil || len(named) != 1 {
		return s.violation("invalid_arguments", "files is %s", form.Get("files"))
	}
	f := s.files[named[0].ID]
	if f == nil || f.Data == nil || f.shared {
		return failure("file_not_found")
	}
	channel, thread := form.Get("channel_id"), form.Get("thread_ts")
	if refusal := s.refuse(channel, thread); refusal != nil {
		return refusal
	}
	comment := contentOf(form)
	comment.Text, comment.withFile = form.Get("initial_comment"), true
	shown, refusal := s.view(comment)
	if refusal != nil {
		return refusal
	}
	f.shared, shown.File = true, &f.File
	// The message of an upload has the bot's user id, but need not have its bot_id.
	m := &message{
		Subtype: "file_share", ThreadTS: thread, User: BotUser,
		Text: comment.Text, Blocks: comment.Blocks, Files: []object{s.describe(f)},
	}
	s.store(channel, m)
	s.show(shown, channel, thread, m.TS)
	return object{"files": []object{{"id": f.id}}}
}

func (s *Sim) serveDownload(w http.ResponseWriter, r *http.Request) {
	s.call(w, r, DownloadURL, r.URL.Path, func() (int, []byte) {
		f := s.files[r.PathValue("id")]
		if f == nil || r.Header.Get("Authorization") != "Bearer "+BotToken || !s.granted("files:read") {
			w.Header().Set("Location", "/signin?redir="+url.QueryEscape(r.URL.Path))
			return http.StatusFound, nil
		}
		return http.StatusOK, f.Data
	})
}
