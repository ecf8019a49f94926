package testenv_test

import (
	"os/exec"
	"testing"

	"hubd/internal/testenv"
)

func TestSSHDRunsACommand(t *testing.T) {
	server := testenv.StartSSHD(t, "SetEnv GREETING=hello")
	output, err := exec.Command(testenv.Program(t, "ssh"), "-F", server.ConfigFile, "anyname", "echo $GREETING").Output()
	if err != nil || string(output) != "hello\n" {
		t.Fatalf("ssh printed %q: %v", output, err)
	}
}
