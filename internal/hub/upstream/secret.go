package upstream

import (
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"hubd/internal/hub/config"
	"hubd/internal/hub/mask"
)

// settleTime is longer than the coarsest file time: a file this new may change again unnoticed.
const settleTime = 2 * time.Second

// setting is a configured header's value. Its file is read again whenever it has changed.
type setting struct {
	header, prefix string
	value          config.Value
	masker         *mask.Masker
	last           atomic.Pointer[reading]
}

type reading struct {
	values []string
	file   os.FileInfo
}

func (s *setting) current() ([]string, error) {
	var file os.FileInfo
	if s.value.TokenFile != "" {
		file, _ = os.Stat(s.value.TokenFile) // reading reports the error
	}
	if last := s.last.Load(); last != nil && (s.value.TokenFile == "" || unchanged(last.file, file)) {
		return last.values, nil
	}
	text, err := readValue(s.value, s.masker)
	if err != nil {
		return nil, err
	}
	if file != nil && time.Since(file.ModTime()).Abs() < settleTime {
		file = nil
	}
	fresh := &reading{values: []string{s.prefix + text}, file: file}
	s.last.Store(fresh)
	return fresh.values, nil
}

func unchanged(old, now os.FileInfo) bool {
	return old != nil && now != nil && os.SameFile(old, now) && old.ModTime().Equal(now.ModTime()) && old.Size() == now.Size()
}

// readValue reads a value, and has it masked from then on if it is a secret.
func readValue(value config.Value, masker *mask.Masker) (string, error) {
	text, err := value.Read()
	if err != nil || !value.IsSet() {
		return text, err
	}
	if text == "" {
		return "", fmt.Errorf("the token_file %s is empty", value.TokenFile)
	}
	masker.Learn(mask.Secret{Value: text})
	return text, nil
}
