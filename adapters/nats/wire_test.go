package nats

import (
	"reflect"
	"strings"
	"testing"

	"github.com/fxamacker/cbor/v2"
	"github.com/google/go-cmp/cmp"

	"ompbot/core"
	"ompbot/core/host"
	"ompbot/core/redact"
)

// fill sets every field. What a pointer leads to stays zero if it can, as that is what encodings lose.
func fill(v reflect.Value, text string) {
	switch kind := v.Kind(); {
	case kind == reflect.String:
		v.SetString(text)
	case kind == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(7)
	case v.CanFloat():
		v.SetFloat(0.5)
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), text)
	case kind == reflect.Pointer:
		if v.Set(reflect.New(v.Type().Elem())); v.Elem().Kind() == reflect.Struct {
			fill(v.Elem(), text)
		}
	case kind == reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i), text)
		}
	}
}

func filled[T any](example T, text string) T {
	v := reflect.New(reflect.TypeOf(example)).Elem()
	fill(v, text)
	return v.Interface().(T)
}

func TestNothingIsLostOnTheWire(t *testing.T) {
	for _, example := range []any{
		host.Request{}, host.Started{}, core.Prompt{}, core.Stored{}, core.Model{}, core.Transcript{}, core.Abilities{},
		core.PushRequest{}, core.Changes{}, core.Shipped{}, core.Checked{}, core.Behind{},
	} {
		want := filled(example, "not UTF-8: \xff")
		data, err := cbor.Marshal(want)
		got := reflect.New(reflect.TypeOf(want))
		if err != nil || decoding.Unmarshal(data, got.Interface()) != nil {
			t.Fatalf("%T cannot be sent: %v", want, err)
		}
		if diff := cmp.Diff(want, got.Elem().Interface()); diff != "" {
			t.Errorf("%T changed:\n%s", want, diff)
		}
	}
	for _, example := range events {
		want := filled(example, "text")
		if got, err := recordOf(1, want).event(); err != nil || !cmp.Equal(got, want) {
			t.Errorf("%#v arrived as %#v (%v)", want, got, err)
		}
	}
}

func TestNoKeyLeavesTheRunner(t *testing.T) {
	const key = "a key of the runner"
	redactor := redact.New(core.NewSecret(key))
	for _, example := range events {
		event := filled(example, "echo "+key+" now")
		if sent := recordOf(1, reduce(redactor, event)); strings.Contains(string(sent.Event), key) || !cmp.Equal(event, filled(example, "echo "+key+" now")) {
			t.Errorf("%T was sent as %q, and is now %v", event, sent.Event, event)
		}
	}
	call := core.Call{Tool: "bash", Shell: "echo " + key, Plain: true, Arguments: []core.Argument{{Name: "command", Value: "echo " + key}}}
	if shown := reduce(redactor, core.Asked{Call: call}).(core.Asked).Call; shown.Fingerprint() != call.Fingerprint() || shown.Plain {
		t.Errorf("a masked call is %+v", shown)
	}
}
