package harness

import (
	"slices"
	"testing"

	"ompbot/core"
)

func TestCredentialsInLentFilesAreMasked(t *testing.T) {
	var learnt []string
	place := &Place{learn: func(secrets ...core.Secret) { learnt = append(learnt, secrets[0].Reveal()) }}
	place.MaskIn([]byte(`{"Authorization": "Bearer one", "AWS_SECRET_ACCESS_KEY": "two", "DB_PASSWORD": "three", "model": "big"}` + "\napi_key = 'four'"))
	if want := []string{"one", "two", "three", "four"}; !slices.Equal(learnt, want) {
		t.Errorf("it masked %q", learnt)
	}
}
