package harness

import (
	"fmt"
	"os"
	"strings"
)

// Megabytes reads a process's VmRSS or VmHWM. It fails for one that has ended.
func Megabytes(pid int, field string) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	var kibibytes float64
	_, after, _ := strings.Cut(string(status), field+":")
	_, err = fmt.Sscan(after, &kibibytes)
	return kibibytes * 1024 / 1e6, err
}
