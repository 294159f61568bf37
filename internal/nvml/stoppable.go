package nvml

import "context"

// stoppable leaves behind a call that the driver never answers, as happens when a GPU has fallen off the bus.
type stoppable struct {
	ctx    context.Context
	reader Reader
}

// OpenStoppable is Open for a reader whose calls all return once ctx ends.
func OpenStoppable(ctx context.Context) (Reader, error) {
	reader, err := unlessStopped(ctx, Open)
	if err != nil {
		return nil, err
	}
	return stoppable{ctx, reader}, nil
}

func (s stoppable) Read() ([]Device, error) { return unlessStopped(s.ctx, s.reader.Read) }

// Close leaves the library open once stopped, since a call may still be inside it.
func (s stoppable) Close() error {
	if s.ctx.Err() != nil {
		return nil //nolint:nilerr // being stopped is no fault of closing
	}
	_, err := unlessStopped(s.ctx, func() (any, error) { return nil, s.reader.Close() })
	return err
}

func unlessStopped[T any](ctx context.Context, call func() (T, error)) (T, error) {
	var value, none T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = call()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}
