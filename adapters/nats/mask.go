package nats

import (
	"reflect"

	"ompbot/core"
	"ompbot/core/redact"
)

// reduce leaves of an event what the bot needs and may see.
func reduce(redactor redact.Redactor, event core.Event) core.Event {
	switch event := event.(type) {
	case core.Writing:
		// The space says that the last word is whole, so that the bot does not hold it back again.
		return core.Writing{Text: core.Tail(redactor.Partial(event.Text), draftTail) + " "}
	case core.Asked:
		event.Call.Unmasked = event.Call.Fingerprint()
		shown := masked(redactor, event)
		shown.Call.Plain = event.Call.Plain && shown.Call.Shell == event.Call.Shell // no rule allows what it cannot read
		return shown
	default:
		return masked(redactor, event)
	}
}

// masked returns a copy of plain data with the secrets in all its text masked.
func masked[T any](redactor redact.Redactor, value T) T {
	mask(redactor, reflect.ValueOf(&value).Elem())
	return value
}

func mask(redactor redact.Redactor, v reflect.Value) {
	switch kind := v.Kind(); {
	case !v.CanSet() || v.IsZero():
	case kind == reflect.String:
		v.SetString(redactor.Text(v.String()))
	case kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		if v.Type() == reflect.TypeFor[[]byte]() { // and not what is encoded already
			v.SetBytes([]byte(redactor.Text(string(v.Bytes()))))
		}
	case kind == reflect.Slice:
		v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		for i := range v.Len() {
			mask(redactor, v.Index(i))
		}
	case kind == reflect.Struct:
		for i := range v.NumField() {
			mask(redactor, v.Field(i))
		}
	case kind == reflect.Pointer, kind == reflect.Interface:
		copied := reflect.New(v.Elem().Type())
		copied.Elem().Set(v.Elem())
		if mask(redactor, copied.Elem()); kind == reflect.Interface {
			copied = copied.Elem()
		}
		v.Set(copied)
	}
}
