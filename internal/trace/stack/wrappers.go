package stack

import (
	"slices"

	"gpumem/internal/lazy"
)

var (
	// generatedPath is source that a library writes at run time, or downloads. An edit there would be lost.
	generatedPath = lazy.Compile(
		`(^|/)(\w+\.)+\w+_[a-z0-9_]{8}\.py$|` + // a module's dotted name, and the random ending of a temporary file
			`(^|/)(tmp[a-z0-9_]{8}|__autograph_generated_\w+|_remote_module_\w+)\.py$|` +
			`/(transformers_modules|diffusers_modules|\w+_compiled_cache|torch_extensions|\.cache/torch/hub)/`)
	// wrapperName is a function that only gets memory for its caller.
	wrapperName = lazy.Compile(`(?i)^_*(` +
		`(\w+_)?(to|on)_?(device|cuda|gpu)|` +
		`([\w:]*[_:])?(checked|safe|device|gpu|cuda|x)?(m|c|re)?alloc(ate)?(_?(checked|device|gpu|async|buffer))*|` +
		`([\w:]*:)?operator new(\[\])?)$`)
)

// isPassedOver reports whether a frame of the user's is no place to edit, so that a site is its caller.
func isPassedOver(path, function string) bool {
	return generatedPath().MatchString(path) || wrapperName().MatchString(function)
}

// PassOverWrappers moves the native sites of a filled table out of functions that only get memory for their callers.
// Such a function is named so, or else has one line in all the stacks and is called from several.
func (t *Table) PassOverWrappers() {
	lines, callers := map[Frame]map[int]bool{}, map[Frame]map[Frame]bool{}
	for id := range t.infos {
		calls := t.nativeCallsFromSite(ID(id))
		for i, call := range calls {
			addTo(lines, call.function(), call.Line)
			if i+1 < len(calls) {
				addTo(callers, call.function(), calls[i+1])
			}
		}
	}
	for id := range t.infos {
		calls := t.nativeCallsFromSite(ID(id))
		for i := 0; i+1 < len(calls); i++ {
			function := calls[i].function()
			isShared := i == 0 && len(lines[function]) == 1 && len(callers[function]) > 1
			if !isShared && !wrapperName().MatchString(function.Function) {
				break
			}
			t.infos[id].Site = Site{Frame: calls[i+1], Library: calls[0]}
		}
	}
}

// nativeCallsFromSite lists the calls of a stack with no Python that have a line, from its site outward.
func (t *Table) nativeCallsFromSite(id ID) []Frame {
	if t.infos[id].Python {
		return nil
	}
	calls := slices.DeleteFunc(t.Calls(id), func(call Frame) bool { return call.Line == 0 })
	site := slices.Index(calls, t.infos[id].Site.Frame)
	if site < 0 {
		return nil
	}
	return calls[site:]
}

func addTo[Key, Item comparable](sets map[Key]map[Item]bool, key Key, item Item) {
	if sets[key] == nil {
		sets[key] = map[Item]bool{}
	}
	sets[key][item] = true
}

// function is the frame without its line.
func (f Frame) function() Frame { return Frame{File: f.File, Function: f.Function} }

// UserCalls returns a stack's frames in the user's own code, innermost first.
func (t *Table) UserCalls(id ID) []Frame { return t.userCalls(t.stacks[id]) }

// ModelCallers returns those of UserCalls that lie outside the outermost module call. The first calls the model.
func (t *Table) ModelCallers(id ID) []Frame {
	frames := t.stacks[id]
	for i, frame := range slices.Backward(frames) {
		if t.roles[frame].traits&ModuleCall != 0 {
			return t.userCalls(frames[i+1:])
		}
	}
	return t.userCalls(frames)
}

func (t *Table) userCalls(frames []FrameID) (calls []Frame) {
	for _, frame := range frames {
		if t.roles[frame].origin == user && len(calls) < mostCalls {
			calls = append(calls, t.frames[frame])
		}
	}
	return calls
}

// SiteAt makes a site of one frame, with its text if gpumem run read that.
func (t *Table) SiteAt(frame Frame) Site {
	return Site{Frame: frame, Source: t.source[Frame{File: frame.File, Line: frame.Line}].Text}
}

// ClassAt returns the class that a frame's line is in, if gpumem run read that.
func (t *Table) ClassAt(frame Frame) string {
	return t.source[Frame{File: frame.File, Line: frame.Line}].Class
}
