// Package lazy puts off compiling a regular expression until its first use. Most commands use few of the program's
// many, and compiling them all would slow every start and take over 1 MiB.
package lazy

import (
	"regexp"
	"sync"
	"testing"
)

// Regexp gives a regular expression, which it compiles the first time that it is called.
type Regexp func() *regexp.Regexp

// Compile is regexp.MustCompile, put off. Under test it is not, so that a faulty expression never reaches a user.
func Compile(expression string) Regexp {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
	if testing.Testing() {
		compiled()
	}
	return compiled
}
