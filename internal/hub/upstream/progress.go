package upstream

import (
	"sync"

	"hubd/internal/hub/protocol"
)

// strayProgress finds the call for progress that comes on the session's stream instead of the
// call's own. Legacy SDKs send it there unless the tool names its request.
type strayProgress struct {
	mu      sync.RWMutex
	byToken map[string]*outgoing
}

// expect passes on the call's progress until forget has returned.
func (s *strayProgress) expect(out *outgoing) (forget func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byToken == nil {
		s.byToken = map[string]*outgoing{}
	}
	s.byToken[string(out.ID)] = out
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.byToken, string(out.ID))
	}
}

func (s *strayProgress) relay(message *protocol.Message) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if out := s.byToken[string(message.Params.Get(protocol.MetaProgress))]; out != nil {
		out.relay(message)
	}
}
