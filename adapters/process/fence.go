package process

// Fence is all of the file system that a program may use. Each path stands for everything
// under it, and one that does not exist is passed over. A fenced program has no capabilities
// and can gain none. Where the kernel allows, it can neither signal nor connect to a
// process outside.
type Fence struct {
	Read, Write []string
	// List are directories in which only names can be read.
	List []string
}
