package pickle

// Salvage closes what a file cut short left open. It keeps the outermost container and the lists in it,
// and drops any inner dict that was still being written. cutKey is the outermost dict's last key, if it has one.
func (b *Builder) Salvage() (root, cutKey Value) {
	if len(b.stack) == 0 || len(b.marks) == 0 || b.marks[0] != 1 {
		return Value{}, Value{}
	}
	for level := 1; level < len(b.marks); level++ {
		start := b.marks[level]
		if start <= b.marks[level-1] || start > len(b.stack) {
			return Value{}, Value{}
		}
		if !b.IsList(b.stack[start-1]) {
			b.stack, b.marks = b.stack[:start-1], b.marks[:level]
		}
	}
	for len(b.marks) > 1 {
		if !b.closeList() {
			return Value{}, Value{}
		}
	}
	if b.IsList(b.stack[0]) {
		if !b.closeList() {
			return Value{}, Value{}
		}
		return b.stack[0], Value{}
	}
	return b.closeRootDict()
}

// closeList leaves out the pieces of an item that had only just begun.
func (b *Builder) closeList() bool {
	start := b.marks[len(b.marks)-1]
	for len(b.stack) > start {
		if kind := b.stack[len(b.stack)-1].Kind; kind == List || kind == Dict || kind >= Record {
			break
		}
		b.stack = b.stack[:len(b.stack)-1]
	}
	return b.Close() == nil
}

func (b *Builder) closeRootDict() (root, cutKey Value) {
	// Python adds a list's only item without a mark, so such an item lies where the next key should be.
	end := 1
	for end+1 < len(b.stack) && b.stack[end].Kind == String {
		cutKey = b.stack[end]
		end += 2
	}
	if end < len(b.stack) && b.stack[end].Kind == String {
		cutKey = b.stack[end]
	}
	if end > 1 && end < len(b.stack) && b.stack[end].Kind == List && b.IsList(b.stack[end-1]) {
		b.stack = b.stack[:end+1]
		if b.fill(end, false) != nil {
			return Value{}, Value{}
		}
	}
	b.stack = b.stack[:end]
	if b.Close() != nil {
		return Value{}, Value{}
	}
	return b.stack[0], cutKey
}
