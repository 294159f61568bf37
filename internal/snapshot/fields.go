package snapshot

import "gpumem/internal/snapshot/pickle"

// fields finds a dict's values by key.
type fields struct {
	pairs []pickle.Value
	// at has each value's index in pairs, or 0.
	at [keyCategory + 1]int32
	// keys has a bit for each that is present.
	keys uint32
}

// get gives a Missing value for an absent key.
func (f *fields) get(key word) pickle.Value {
	if at := f.at[key]; at > 0 {
		return f.pairs[at]
	}
	return pickle.Value{}
}

func fieldsOf(pairs []pickle.Value) (found fields) {
	found.pairs = pairs
	for i := 0; i+1 < len(pairs); i += 2 {
		if key := pairs[i]; key.Kind == pickle.String && key.Bits < uint64(len(found.at)) {
			found.at[key.Bits] = int32(i + 1)
			found.keys |= 1 << key.Bits
		}
	}
	return found
}
