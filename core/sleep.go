package core

import (
	"context"
	"time"
)

// Sleep reports whether it slept the whole time, before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
