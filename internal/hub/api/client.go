package api

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// JSON holds the options for the wire types: the arguments inside them are carried as they came.
var JSON = json.JoinOptions(
	jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true),
)

// Status returns the hub's health.
func (c *Client) Status(ctx context.Context) (*Status, error) {
	return get[*Status](ctx, c, "/status", nil)
}

// JobQuery selects jobs, newest first.
type JobQuery struct {
	// States is empty for all of them.
	States []JobState
	// Before continues a list after the job with that Seq.
	Before int64
	// Limit defaults to 100, and is at most 1,000.
	Limit int
}

// Jobs lists jobs. Their arguments are masked, and left out beyond 16 KiB: Job has them whole.
func (c *Client) Jobs(ctx context.Context, query JobQuery) ([]Job, error) {
	values := paging(query.Before, query.Limit)
	for _, state := range query.States {
		values.Add("state", string(state))
	}
	return get[[]Job](ctx, c, "/jobs", values)
}

// Job returns one job, with all that an operator needs to decide it.
func (c *Client) Job(ctx context.Context, id string) (*Job, error) {
	return get[*Job](ctx, c, "/jobs/"+url.PathEscape(id), nil)
}

// Approve lets a pending job run, or answers a question. The loser of a race is told who decided.
func (c *Client) Approve(ctx context.Context, id string, decision Decision) (*Job, error) {
	return post[*Job](ctx, c, "/jobs/"+url.PathEscape(id)+"/approve", decision)
}

// Reject ends a pending job; the reason reaches the agent.
func (c *Client) Reject(ctx context.Context, id string, decision Decision) (*Job, error) {
	return post[*Job](ctx, c, "/jobs/"+url.PathEscape(id)+"/reject", decision)
}

// Cancel withdraws a job that has not started, and stops one that has, which then ends as interrupted.
func (c *Client) Cancel(ctx context.Context, id string, decision Decision) (*Job, error) {
	return post[*Job](ctx, c, "/jobs/"+url.PathEscape(id)+"/cancel", decision)
}

// Replan checks again for an expired or stale apply request, and returns the check's job.
// When that succeeds, a new request appears whose Replaces is id.
func (c *Client) Replan(ctx context.Context, id string) (*Job, error) {
	return post[*Job](ctx, c, "/jobs/"+url.PathEscape(id)+"/replan", struct{}{})
}

// Output returns a job's live output from that line on. The newest runs keep theirs after they end.
func (c *Client) Output(ctx context.Context, id string, from int) (*Output, error) {
	return get[*Output](ctx, c, "/jobs/"+url.PathEscape(id)+"/output", url.Values{"from": {strconv.Itoa(from)}})
}

// Plans lists plans without their bodies, newest first. Before is empty, or the id of the last plan so far.
func (c *Client) Plans(ctx context.Context, before string, limit int) ([]Plan, error) {
	values := paging(0, limit)
	if before != "" {
		values.Set("before", before)
	}
	return get[[]Plan](ctx, c, "/plans", values)
}

// Plan returns one plan with its body.
func (c *Client) Plan(ctx context.Context, id string) (*Plan, error) {
	return get[*Plan](ctx, c, "/plans/"+url.PathEscape(id), nil)
}

// Apply asks to apply a plan. The job that it returns is pending, and is approved like any other.
func (c *Client) Apply(ctx context.Context, plan string) (*Job, error) {
	return post[*Job](ctx, c, "/plans/"+url.PathEscape(plan)+"/apply", struct{}{})
}

// Discard ends a ready plan, and any request to apply it.
func (c *Client) Discard(ctx context.Context, plan string, decision Decision) (*Plan, error) {
	return post[*Plan](ctx, c, "/plans/"+url.PathEscape(plan)+"/discard", decision)
}

// Playbooks lists what Check takes.
func (c *Client) Playbooks(ctx context.Context) ([]string, error) {
	return get[[]string](ctx, c, "/playbooks", nil)
}

// Check starts a check and returns its job, which names the plan once it has succeeded.
func (c *Client) Check(ctx context.Context, request CheckRequest) (*Job, error) {
	return post[*Job](ctx, c, "/checks", request)
}

// EventQuery is one step of a search through the journal.
type EventQuery struct {
	Filter Filter
	// Forward reads oldest first, after Cursor. Otherwise it is newest first, before Cursor (0 for the head).
	Forward bool
	Cursor  int64
	// Limit defaults to 100, and is at most 1,000.
	Limit int
}

// Events searches the journal.
func (c *Client) Events(ctx context.Context, query EventQuery) (*EventPage, error) {
	values := paging(query.Cursor, query.Limit)
	if query.Forward {
		values.Del("before")
		values.Set("after", strconv.FormatInt(query.Cursor, 10))
	}
	values.Set("filter", query.Filter.String())
	return get[*EventPage](ctx, c, "/events", values)
}

// Result returns the masked text of a result that was cut, while the hub keeps it.
func (c *Client) Result(ctx context.Context, id string) (string, error) {
	reply, err := get[Text](ctx, c, "/results/"+url.PathEscape(id), nil)
	return reply.Text, err
}

// Tools lists the tools that a client (NAME or ROUTE/NAME) gets.
func (c *Client) Tools(ctx context.Context, client string) ([]ClientTool, error) {
	return get[[]ClientTool](ctx, c, "/tools", url.Values{"client": {client}})
}

// Explain says why a call would pass, wait or be refused.
func (c *Client) Explain(ctx context.Context, question Question) (*Explanation, error) {
	return post[*Explanation](ctx, c, "/explain", question)
}

// Freeze stops all writes, or blocks one client. It returns the freezes now in force.
func (c *Client) Freeze(ctx context.Context, freeze Freeze) ([]Freeze, error) {
	return post[[]Freeze](ctx, c, "/freeze", freeze)
}

// Unfreeze undoes Freeze. It returns the freezes still in force.
func (c *Client) Unfreeze(ctx context.Context, freeze Freeze) ([]Freeze, error) {
	return post[[]Freeze](ctx, c, "/unfreeze", freeze)
}

// Pins lists the tool definitions that wait for an operator.
func (c *Client) Pins(ctx context.Context) ([]Pin, error) { return get[[]Pin](ctx, c, "/pins", nil) }

// Accept takes a tool's new definition. It returns those that still wait.
func (c *Client) Accept(ctx context.Context, pin Pin) ([]Pin, error) {
	return post[[]Pin](ctx, c, "/pins/accept", Pin{Upstream: pin.Upstream, Tool: pin.Tool, Digest: pin.Digest})
}

// Mask shows what the hub's masker makes of a text of up to 4 MiB.
func (c *Client) Mask(ctx context.Context, text string) (string, error) {
	reply, err := post[Text](ctx, c, "/mask", Text{text})
	return reply.Text, err
}

// TestNotifications sends a test message to each target.
func (c *Client) TestNotifications(ctx context.Context) ([]OutputStatus, error) {
	return post[[]OutputStatus](ctx, c, "/notifications/test", struct{}{})
}

// Prune applies the retention limits now.
func (c *Client) Prune(ctx context.Context) (*JournalStatus, error) {
	return post[*JournalStatus](ctx, c, "/journal/prune", struct{}{})
}

// Verify checks both chains, which takes some seconds for each million events.
func (c *Client) Verify(ctx context.Context) (*Verification, error) {
	return post[*Verification](ctx, c, "/journal/verify", struct{}{})
}

func paging(before int64, limit int) url.Values {
	values := url.Values{}
	if before > 0 {
		values.Set("before", strconv.FormatInt(before, 10))
	}
	if limit > 0 {
		values.Set("limit", strconv.Itoa(limit))
	}
	return values
}

func get[T any](ctx context.Context, c *Client, path string, query url.Values) (reply T, err error) {
	err = c.do(ctx, http.MethodGet, path+"?"+query.Encode(), nil, &reply)
	return reply, err
}

func post[T any](ctx context.Context, c *Client, path string, request any) (reply T, err error) {
	body, err := json.Marshal(request, JSON)
	if err == nil {
		err = c.do(ctx, http.MethodPost, path, bytes.NewReader(body), &reply)
	}
	return reply, err
}

// do returns a *Problem when the hub said no, and another error when it could not be asked.
func (c *Client) do(ctx context.Context, method, path string, body io.Reader, reply any) error {
	request, err := http.NewRequestWithContext(ctx, method, c.base+"/v1"+path, body)
	if err != nil {
		return err
	}
	request.Header = c.header()
	response, err := c.http.Do(request)
	if err != nil {
		return c.unreachable(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return problemOf(response)
	}
	if err := json.UnmarshalRead(response.Body, reply, JSON); err != nil {
		return fmt.Errorf("read the hub's reply: %w", err)
	}
	return nil
}

func (c *Client) header() http.Header {
	header := http.Header{"Content-Type": {"application/json"}}
	if c.key != "" {
		header.Set("Authorization", "Bearer "+c.key)
	}
	return header
}

func problemOf(response *http.Response) *Problem {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	var problem Problem
	if json.Unmarshal(body, &problem, JSON) != nil || problem.Detail == "" {
		problem.Detail = fmt.Sprintf("the server answered %s (%.200s): check that this is the hub's admin address",
			response.Status, strings.TrimSpace(string(body)))
	}
	problem.Status = response.StatusCode
	return &problem
}
