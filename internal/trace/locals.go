package trace

import (
	"slices"
	"strings"

	"gpumem/internal/lazy"
)

var identifier = lazy.Compile(`[\pL\pN_]+`)

// MayBeUsedBy is false when a statement is quoted whole and does not name the tensor.
func (l Local) MayBeUsedBy(source string) bool {
	isWhole := source != "" && strings.Count(source, "(") == strings.Count(source, ")")
	return !isWhole || slices.Contains(identifier().FindAllString(source, -1), identifier().FindString(l.Name))
}
