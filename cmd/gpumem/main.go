// Command gpumem says why a GPU job ran out of memory, on which line, and what to change.
package main

import "os"

func main() {
	os.Exit(execute(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
