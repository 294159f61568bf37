package stack

import "strings"

// frameworks are known by a part of a frame's path. Where several have words for a change, the earlier one's are used.
var frameworks = []struct {
	name  string
	paths []string
}{
	{"notebook", []string{"ipykernel", "<ipython-input"}},
	{"vllm", []string{"/vllm/"}},
}

// Frameworks is a set of frameworks, with a bit for each row of the table.
type Frameworks uint32

func frameworksOf(path string) (set Frameworks) {
	for i, framework := range frameworks {
		for _, part := range framework.paths {
			if strings.Contains(path, part) {
				set |= 1 << i
			}
		}
	}
	return set
}

// Names are in the table's order.
func (set Frameworks) Names() []string {
	names := []string{}
	for i, framework := range frameworks {
		if set&(1<<i) != 0 {
			names = append(names, framework.name)
		}
	}
	return names
}
