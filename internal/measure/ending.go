package measure

import (
	"gpumem/internal/evidence"
	"gpumem/internal/evidence/logged"
	"gpumem/internal/read/oomlog"
	"gpumem/internal/trace"
	"gpumem/internal/trace/stack"
)

// measureEnding adds how the job ended. An error about memory that the trace does not hold, such as cuBLAS's or the
// host's, is then the failure.
func (m *Measured) measureEnding() {
	t, e := m.Timeline, &m.Evidence
	ending := t.Recording.Ending
	// A notebook goes on after an error, and keeps the last one however old it is.
	livesOn := len(t.Recording.Inside.Cells) > 0 && ending.Status == 0
	if ending.Failed() && !livesOn {
		e.Ending = evidence.Ending{Failed: true, Exception: ending.Exception, Status: ending.Status}
	}
	message := lastError(t.Recording, t.Device.Index)
	if message == nil {
		return
	}
	if e.Failure != nil {
		e.Failure.Own = max(message.Own, 0)
		return
	}
	hasWorked := len(t.Caught) > 0 || t.Steps.Count() > 0
	m.MissedTheError = !hasWorked && e.Knows.Tensors && message.Form == logged.Caching
	switch {
	case m.MissedTheError:
		leftovers := e.Leftovers
		*e = Message(message, nil, e.Card)
		e.Leftovers = leftovers
	case e.Ending.Failed:
		addMessage(e, message)
	}
}

// lastError reads the error about memory that the job last raised, unless that was on another device.
func lastError(recording *trace.Recording, device int) *logged.Message {
	last := oomlog.LastIn(recording.Ending.Error)
	if last == nil || last.Device != device && last.Device != logged.Unknown {
		return nil
	}
	last.Traceback.Site.File = stack.CellName(recording.Inside.Cells, last.Traceback.Site.File)
	return &last.Message
}
