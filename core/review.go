package core

// Shipping is what is known of a session's changes, and of their way to being merged.
type Shipping struct{}
