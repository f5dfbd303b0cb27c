package core

import (
	"errors"
	"fmt"
)

// Code says what kind of refusal an Error is.
type Code string

// The kinds of refusal. Any error without a code is an Internal fault.
const (
	Invalid     Code = "invalid"
	NotFound    Code = "not_found"
	Forbidden   Code = "forbidden"
	Busy        Code = "busy"
	Conflict    Code = "conflict"
	Unavailable Code = "unavailable"
	// NotRunning means that the worker has gone, so the request had no effect.
	NotRunning Code = "not_running"
	// Rejected means that the engine answered no.
	Rejected Code = "rejected"
	// OutcomeUnknown means that the engine did not answer in time. The request
	// may have worked, so nothing retries it.
	OutcomeUnknown Code = "outcome_unknown"
	Internal       Code = "internal"
)

// Error is a refusal. Its message is written for the person who asked: it names
// the cause and the next step, and marks what they can type with `backticks`.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// Errorf makes a refusal.
func Errorf(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// CodeOf returns the code of the refusal in err, Internal for a fault, and "" for nil.
func CodeOf(err error) Code {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Code
	}
	if err != nil {
		return Internal
	}
	return ""
}

// PartialError reports a change of settings that stopped part of the way.
// What was applied stays applied.
type PartialError struct {
	// Applied holds "model", "thinking" or both.
	Applied []string
	// FailedStep is "thinking" or "snapshot".
	FailedStep string
	// Cause is a refusal with the code Rejected, OutcomeUnknown or NotRunning.
	Cause error
}

func (e *PartialError) Error() string {
	return fmt.Sprintf("applied %v, then the %s step failed: %v", e.Applied, e.FailedStep, e.Cause)
}

func (e *PartialError) Unwrap() error { return e.Cause }
