//go:build !unix

package main

import "os"

func notifyOfTerminal(chan<- os.Signal) {}

func asksToSuspend(os.Signal) bool { return false }

func suspend() error { return nil }
