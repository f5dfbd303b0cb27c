package omp

import "testing"

func TestWhatAnAgentWithTheWebMayRead(t *testing.T) {
	public := publicReads("/data/omp_1")
	for want, paths := range map[bool][]string{
		true: {"https://go.dev/doc", "HTTP://go.dev:raw", "www.go.dev", "artifact://3:10-20", "attachment://1", "/data/omp_1/attachments/k3f9/spec.pdf:1-50",
			"attachment://1?q=what is this?", "/data/omp_1/attachments/k3f9/docs.zip:guide/a.md:1-9"},
		false: {"", "notes.txt", "/proc/self/environ", "file:///etc/passwd", "~/https://x", "a\nhttps://x", "artifact://../x", "local://x", "/data/omp_1/session.jsonl",
			"/data/omp_1/attachments/../../x", "/data/omp_1/attachments/k3f9/a;/proc/self/environ", "/data/omp_2/attachments/k3f9/a",
			"/data/omp_1/attachments/k3f9/a:x/../../../y", "/data/omp_1/attachments/k3f9/a:1,/etc/passwd"},
	} {
		for _, path := range paths {
			if public.MatchString(path) != want {
				t.Errorf("it may read %q: %v", path, !want)
			}
		}
	}
}
