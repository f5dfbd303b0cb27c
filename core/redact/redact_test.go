package redact_test

import (
	"strings"
	"testing"

	"ompbot/core"
	"ompbot/core/redact"
)

func TestText(t *testing.T) {
	run := strings.Repeat("aB3", 12)
	r := redact.New(core.NewSecret("open sesame"), core.NewSecret("open sesame street"), core.NewSecret("1"))
	for text, want := range map[string]string{
		"say open sesame street, 1 time":                                "say [masked], 1 time",
		"curl -H 'Authorization: Bearer xoxb-" + run + "'":              "curl -H 'Authorization: Bearer [masked]'",
		"KEY=sk-ant-" + run + "; rm -rf x":                              "KEY=[masked]; rm -rf x",
		"ghp_" + run + "$(reboot)":                                      "[masked]$(reboot)",
		"postgres://app:s3cret@db/x":                                    "postgres://app:[masked]@db/x",
		"M" + run[:25] + ".abcdef." + run:                               "[masked]",
		"-----BEGIN EC PRIVATE KEY-----\n" + run + run + "\nrm -rf x\n": "-----BEGIN EC PRIVATE KEY----- [masked]\nrm -rf x\n",
		"task-list and disk-usage-report-for-the-whole-month":           "task-list and disk-usage-report-for-the-whole-month",
	} {
		if got := r.Text(text); got != want {
			t.Errorf("%q\n got %q\nwant %q", text, got, want)
		}
	}
}

func TestNoPieceOfAStreamedSecretShows(t *testing.T) {
	for _, secret := range []string{"Zebra Xylophone Quartz", "ghp_" + strings.Repeat("Z", 30)} {
		r := redact.New(core.NewSecret("Zebra Xylophone Quartz"))
		text := "the key is " + secret + " and more "
		for n := range len(text) + 1 {
			if shown := r.Partial(text[:n]); strings.ContainsAny(shown, "ZXQ_") {
				t.Errorf("after %q it shows %q", text[:n], shown)
			}
		}
		if shown := r.Partial(text); shown != "the key is [masked] and more" {
			t.Errorf("at the end it shows %q", shown)
		}
	}
}
