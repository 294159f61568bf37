package series

import (
	"bytes"
	"slices"
)

// restartSigns lack their first letter, which may be a capital. They only mark where a new run may begin.
var restartSigns = [][]byte{[]byte("esum"), []byte("estart"), []byte("raceback (most")}

func mayTellOfRestart(line []byte) bool {
	return slices.ContainsFunc(restartSigns, func(sign []byte) bool { return bytes.Contains(line, sign) })
}

func (c *Collector) noteRestart(line []byte, offset int64) {
	last := len(c.restarts) - 1
	if len(c.owners) > 0 && (last < 0 || c.restarts[last] < c.lastReadingAt) && mayTellOfRestart(line) {
		c.restarts = append(c.restarts, offset)
	}
}
