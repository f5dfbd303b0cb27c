package web_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"ompbot/adapters/web"
	"ompbot/bot/chat"
	"ompbot/core"
	"ompbot/e2e/browser"
)

const (
	mainBox  = "footer textarea"
	replyBox = ".thread textarea"
)

func card(state string) chat.Message {
	return chat.Message{
		Summary: state, Tone: chat.Active, Buttons: []chat.Button{{Label: "Stop", Value: "stop", Tone: chat.Bad}},
		Blocks: []chat.Block{chat.Heading{Text: text("Fix the login test")}, chat.Paragraph{Text: text(state)}},
	}
}

func approval() chat.Message {
	return chat.Message{
		Summary: "omp wants to edit", Tone: chat.Attention,
		Blocks: []chat.Block{chat.Code{Text: "@@ -1 +1 @@\n-old\n+new", Syntax: "diff"}},
		Buttons: []chat.Button{
			{Label: "Approve", Value: "yes", Tone: chat.Good},
			{Label: "Deny", Value: "no", Tone: chat.Bad},
			{Label: "Deny with a note…", Value: "why", Ask: "What should it do instead?"},
		},
	}
}

func expect(t *testing.T, page *browser.Page, expression, want string) {
	t.Helper()
	if got := browser.Run(page, chromedp.Evaluate[string]("String("+expression+")")); got != want {
		t.Errorf("%s is %q, not %q", expression, got, want)
	}
}

// TestPage shares one browser among its parts, each with a chat of its own.
func TestPage(t *testing.T) {
	page := browser.Open(t, "about:blank")
	for _, part := range []func(*testing.T, *site, *browser.Page){
		aTask, commandHints, attachments, textStaysText, newsOutOfSight, aRestart,
	} {
		s := serve(t, web.Options{Notice: "A <b>demo</b>", Example: "Fix the test"})
		page.Do(chromedp.Navigate(s.link()))
		page.AwaitText("Connected")
		part(t, s, page)
	}
}

func aTask(t *testing.T, s *site, page *browser.Page) {
	expect(t, page, "location.hash + document.cookie", "")
	page.AwaitText("A <b>demo</b>")
	page.Press("Fix the test")
	request := s.request()
	if said, _ := request.Input.(chat.Said); said.Text != "Fix the test" || !said.Mentioned {
		t.Errorf("the example gave %+v", request.Input)
	}
	request.Responder.Finish(t.Context(), true)
	page.AwaitText("✓ Received")

	root := s.post("card", "", card("Starting"))
	page.Type(replyBox, "use the")
	page.Await(`(window.stopButton = document.querySelector("#feed .button"))`)
	s.edit(root, card("Running"))
	page.AwaitText("Running")
	expect(t, page, "stopButton.isConnected", "true")
	page.Type(":focus", " cache\r")
	request = s.request()
	if said, _ := request.Input.(chat.Said); said.Text != "use the cache" || said.Mentioned || request.Place != place(root) {
		t.Errorf("the reply gave %+v", request)
	}

	asked := s.post("ask", root, approval())
	page.AwaitText("1 waiting for you")
	expect(t, page, `document.title + document.querySelector(".added").textContent`, "(1) Waiting for you · ompbot+new")
	page.Press("Deny with a note…")
	page.AwaitText("What should it do instead?")
	page.Type("dialog input", "not that\r")
	if got := s.request().Input; got != (chat.Click{Value: "why", Text: "not that"}) {
		t.Errorf("the answer gave %+v", got)
	}
	page.Press("Deny with a note…")
	page.Press("Cancel")
	page.Press("Approve")
	if request = s.request(); request.Input != (chat.Click{Value: "yes"}) || request.Place != place(root) {
		t.Errorf("the click gave %+v", request)
	}
	s.edit(asked, says("Approved"))
	page.Await(`document.title === "ompbot" && document.querySelectorAll("#feed .button").length === 1`)
	if err := request.Responder.Whisper(t.Context(), says("Between us")); err != nil {
		t.Fatal(err)
	}
	page.AwaitText("Only you can see this")
}

func commandHints(t *testing.T, s *site, page *browser.Page) {
	page.Type(mainBox, "/omp st")
	expect(t, page, `[...document.querySelectorAll("[role=option] code")].map((e) => e.textContent)`, "/omp start ,/omp status ")
	page.Type(mainBox, kb.ArrowDown+"\r")
	page.AwaitText("--approval-mode")
	page.Type(mainBox, "go\r")
	if got := s.request().Input; got != (chat.Typed{Text: "start go"}) {
		t.Errorf("the command gave %+v", got)
	}
}

func attachments(t *testing.T, s *site, page *browser.Page) {
	path := filepath.Join(t.TempDir(), "notes.txt")
	if err := os.WriteFile(path, []byte("some notes"), 0o600); err != nil {
		t.Fatal(err)
	}
	page.Do(chromedp.SetUploadFiles("footer input", []string{path}))
	page.AwaitText("notes.txt")
	page.Type(mainBox, "\r")
	if files := s.request().Files; len(files) != 1 || read(t, files[0]) != "some notes" {
		t.Errorf("the attachment gave %+v", files)
	}

	s.post("file", "", chat.Message{Summary: "The answer", File: &core.File{Name: "answer.md", Data: []byte("# Done")}})
	page.Await(`(URL.createObjectURL = (blob) => blob.text().then((text) => (window.saved = text)))`)
	page.Await(`(HTMLAnchorElement.prototype.click = function () { window.savedAs = this.download; })`)
	page.Await(`document.querySelector(".download") && !document.querySelector(".download").click()`)
	page.Await("window.saved")
	expect(t, page, "savedAs + saved", "answer.md# Done")
}

func textStaysText(t *testing.T, s *site, page *browser.Page) {
	const markup = `</code><img src=x onerror="document.title=1"><script>document.title=1</script> **b** @everyone`
	words := text(markup)
	id := s.post("all", "", chat.Message{
		Summary: markup, Buttons: []chat.Button{{Label: markup, Value: "x"}},
		Blocks: []chat.Block{
			chat.Heading{Text: words}, chat.Note{Text: words}, chat.Quote{Text: words},
			chat.Code{Text: markup}, chat.Code{Text: markup, Syntax: "diff"}, chat.List{Items: []chat.Item{{Text: words}}},
			chat.Paragraph{Text: chat.Text{{Text: markup, URL: "javascript:void(0)"}, {Text: "other", Mention: "U1"}}},
		},
	})
	s.post("file", id, chat.Message{Summary: markup, File: &core.File{Name: markup}})
	page.Type(mainBox, markup+"\r")
	page.Await(`document.querySelectorAll(".message").length === 3`)
	shown := browser.Run(page, chromedp.Evaluate[string](`document.querySelector("#feed").textContent`))
	if count := strings.Count(shown, markup); count != 10 || strings.Contains(shown, "other") {
		t.Errorf("the text is there %d times in %q", count, shown)
	}
	expect(t, page, `document.title + document.querySelectorAll("#feed :is(img, script, a, .mention)").length`, "ompbot0")
}

func newsOutOfSight(_ *testing.T, s *site, page *browser.Page) {
	first := s.post("first", "", card("Running"))
	for i := range 20 {
		s.post(fmt.Sprint(i), "", card("Running"))
	}
	last := s.post("last", "", says("The end"))
	inSight := func(id core.MessageID) string {
		return fmt.Sprintf(`((box) => box?.top > 0 && box.bottom < innerHeight)(document.getElementById(%q)?.getBoundingClientRect())`, id)
	}
	page.Await(inSight(last))
	page.Do(chromedp.Reload())
	page.Await(inSight(last))
	asked := s.post("ask", first, approval())
	page.AwaitText("1 new message")
	page.Press("1 waiting for you")
	page.Await(inSight(asked) + ` && document.querySelector("#unseen").hidden`)
}

func aRestart(t *testing.T, s *site, page *browser.Page) {
	id := s.post("card", "", card("Running"))
	page.AwaitText("Running")
	page.Type(replyBox, "a draft")
	s.restart()
	page.AwaitText("Open the link from your terminal")
	s.edit(id, card("Interrupted"))
	page.Await(fmt.Sprintf("(location.href = %q)", s.link()))
	page.AwaitText("Interrupted")
	expect(t, page, `document.querySelectorAll(".message").length + document.querySelector("`+replyBox+`").value`, "1a draft")
}
