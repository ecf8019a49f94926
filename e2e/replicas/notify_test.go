package replicas_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"hubd/e2e/harness"
	"hubd/e2e/workload"
	"hubd/internal/hub/api"
	"hubd/internal/testenv"
)

func TestOneReplicaSendsEachNotification(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	senders := map[string][]string{}
	webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var message struct {
			Hub    string
			Events []struct{ Job string }
		}
		if err := json.NewDecoder(r.Body).Decode(&message); err != nil {
			t.Error(err)
		}
		mu.Lock()
		defer mu.Unlock()
		for _, event := range message.Events {
			senders[event.Job] = append(senders[event.Job], message.Hub)
		}
	}))
	t.Cleanup(webhook.Close)
	sentBy := func(job *api.Job) []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(senders[job.ID])
	}
	c := newCluster(t, shortLease)
	c.config += fmt.Sprintf("notify: [{webhook: %q, on: [waiting]}]", webhook.URL)
	replicas := map[string]*harness.Hub{}
	for _, name := range []string{"one", "two", "three"} {
		replicas[name] = harness.Start(t, c.configWith(c.urlFile, c.keyFile)+"name: "+name)
	}

	// Each round makes a request on every replica that is left, and then ends the one that told of them.
	var requests []*api.Job
	for _, end := range []func(*harness.Hub){(*harness.Hub).Stop, (*harness.Hub).Kill, (*harness.Hub).Stop} {
		for _, h := range replicas {
			requests = append(requests, workload.Request(t, h, args{"n": len(requests)}))
		}
		last := requests[len(requests)-1]
		testenv.Eventually(t, "the notification", func() bool { return sentBy(last) != nil })
		// A crash between sending a message and noting that repeats it.
		testenv.Eventually(t, "the sender to note it", func() (noted bool) {
			c.sql(fmt.Sprintf("SELECT count(*) > 0 FROM cursors WHERE name LIKE '%%/jobs' AND seq >= %d", last.Seq), &noted)
			return noted
		})
		sender := sentBy(last)[0]
		end(replicas[sender])
		delete(replicas, sender)
	}
	for _, request := range requests {
		if len(sentBy(request)) != 1 {
			t.Errorf("the request %s was sent by %q", request.Arguments, sentBy(request))
		}
	}
}
