package hub

import (
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"hubd/internal/hub/api"
	"hubd/internal/hub/jobs"
	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/source"
)

// sealed is the encrypted part of a job: the exact call until it ends. It outlives the
// job only to continue one that asked for input, or to deliver an unmasked reply.
type sealed struct {
	// Params are bytes, since encoding them as JSON would change their white space.
	Params       []byte       `json:"params,omitzero"`
	Header       http.Header  `json:"header,omitzero"`
	Peer         source.Peer  `json:"peer,omitzero"`
	Trace        source.Trace `json:"trace,omitzero"`
	Identity     string       `json:"identity,omitzero"`
	PreviousPlan string       `json:"previous_plan,omitzero"`

	// RequestState is the upstream's own; the client gets the hub's in its place.
	RequestState jsontext.Value `json:"request_state,omitzero"`
	Reply        jsontext.Value `json:"reply,omitzero"`
}

func (h *Hub) seal(id string, contents *sealed) ([]byte, error) {
	encoded, err := json.Marshal(contents, api.JSON)
	if err != nil {
		return nil, err
	}
	return h.Journal.DB().Keys.Seal(id, encoded), nil
}

func (h *Hub) unseal(job *jobs.Job) (*sealed, error) {
	encoded, err := h.Journal.DB().Keys.Unseal(job.ID, job.Sealed)
	if err != nil {
		return nil, source.Refuse("its exact arguments cannot be read: %v", err)
	}
	var contents sealed
	return &contents, json.Unmarshal(encoded, &contents, api.JSON)
}

// callOf rebuilds the call that was shown, and nothing else can run.
func (h *Hub) callOf(job *jobs.Job) (*source.Call, *sealed, error) {
	contents, err := h.unseal(job)
	if err != nil {
		return nil, nil, err
	}
	out := &source.Call{
		Method: source.CallTool, Name: job.Own, Header: contents.Header, Route: job.Route, Client: job.Client,
		Peer: contents.Peer, Trace: contents.Trace, Target: job.Target, PreviousPlan: contents.PreviousPlan,
	}
	out.Target.Identity, out.Target.Preview = contents.Identity, job.Preview
	out.Params, err = rawjson.Parse(contents.Params)
	return out, contents, err
}
