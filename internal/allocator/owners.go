package allocator

const tensorsInAPage = 256

// owners says which block each tensor has. A replay names millions of tensors, in rising order, and most are soon
// freed. So they are kept in pages, and one that has emptied is used again.
type owners struct {
	pages []*ownersPage
	spare []*ownersPage
}

type ownersPage struct {
	blocks [tensorsInAPage]blockID
	held   int32
}

// blockOf is 0 for a tensor that has none.
func (o *owners) blockOf(tensor int) blockID {
	if number := tensor / tensorsInAPage; number < len(o.pages) && o.pages[number] != nil {
		return o.pages[number].blocks[tensor%tensorsInAPage]
	}
	return 0
}

func (o *owners) add(tensor int, id blockID) {
	number := tensor / tensorsInAPage
	for number >= len(o.pages) {
		o.pages = append(o.pages, nil)
	}
	if o.pages[number] == nil {
		o.pages[number] = o.emptyPage()
	}
	page := o.pages[number]
	if page.blocks[tensor%tensorsInAPage] == 0 {
		page.held++
	}
	page.blocks[tensor%tensorsInAPage] = id
}

// remove is for a tensor that has a block.
func (o *owners) remove(tensor int) {
	number := tensor / tensorsInAPage
	page := o.pages[number]
	page.blocks[tensor%tensorsInAPage] = 0
	if page.held--; page.held == 0 {
		o.pages[number], o.spare = nil, append(o.spare, page)
	}
}

func (o *owners) emptyPage() *ownersPage {
	last := len(o.spare) - 1
	if last < 0 {
		return &ownersPage{}
	}
	page := o.spare[last]
	o.spare = o.spare[:last]
	return page
}
