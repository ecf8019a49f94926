//go:build !linux

package api

import "syscall"

// Only Linux can end a child when its parent is killed. Elsewhere, Close does it on every other exit.
func endWithParent(*syscall.SysProcAttr) {}
