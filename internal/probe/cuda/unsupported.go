//go:build !linux || !cgo

package cuda

import "errors"

// Open fails: this build cannot load a driver.
func Open(int) (Device, error) {
	return nil, errors.New("this build of gpumem cannot reach a GPU; probe needs a Linux build made with cgo")
}
