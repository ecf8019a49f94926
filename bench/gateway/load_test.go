package gateway_test

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"hubd/e2e/harness"
)

const (
	rounds      = 3
	roundLength = 1500 * time.Millisecond
	warmUp      = 300 * time.Millisecond
)

// work is a closed loop of equal clients. Without a tool they list the tools.
type work struct {
	era, tool string
	clients   int
	// atLeast is how many bytes a reply has, and wants a text near its end.
	atLeast int
	wants   string
	// padding is how much text the arguments carry.
	padding int
}

func calls(era, tool string, clients int) work {
	return work{era: era, tool: tool, clients: clients, atLeast: len(payloads()[tool]), wants: lastWords}
}

func lists(era string, clients int) work {
	return work{era: era, clients: clients, atLeast: len(toolList()), wants: `"tool_199"`}
}

// The two numbers of a request are rewritten in place, so that no two calls are equal.
const numberWidth, firstNumber = 9, 100_000_000

func (w work) request(to target, client int) []byte {
	method, headers, params := "tools/list", "", []string{}
	if w.tool != "" {
		method, params = "tools/call", []string{`"name":"` + w.tool + `","arguments":{"query":"disk use of host @@@@@@@@@` + strings.Repeat(" and", w.padding/4) + `","limit":20}`}
	}
	if w.era == modern {
		params = append(params, `"_meta":{"io.modelcontextprotocol/protocolVersion":"`+modern+`","io.modelcontextprotocol/clientCapabilities":{}}`)
		if headers = "Mcp-Method: " + method + "\r\n"; w.tool != "" {
			headers += "Mcp-Name: " + w.tool + "\r\n"
		}
	}
	if to.key != nil {
		headers += "Authorization: Bearer " + to.key(client) + "\r\n"
	}
	body := `{"jsonrpc":"2.0","id":#########,"method":"` + method + `","params":{` + strings.Join(params, ",") + `}}`
	return fmt.Appendf(nil, "POST /mcp HTTP/1.1\r\nHost: %s\r\nContent-Type: application/json\r\nAccept: application/json, text/event-stream\r\n"+
		"Mcp-Protocol-Version: %s\r\n%sContent-Length: %d\r\n\r\n%s", to.address, w.era, headers, len(body), body)
}

// loop is one client on one kept-alive connection. It checks every reply.
func (w work) loop(to target, client int, until time.Time) (latencies []time.Duration, err error) {
	if to.second != "" && client%2 == 1 {
		to.address = to.second
	}
	conn, err := net.Dial("tcp", to.address)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	request, reader := w.request(to, client), bufio.NewReaderSize(conn, 64<<10)
	id, argument := bytes.Index(request, []byte("#########")), bytes.Index(request, []byte("@@@@@@@@@"))
	var body bytes.Buffer
	for n, start := firstNumber+time.Now().UnixMicro()%firstNumber, time.Now(); start.Before(until); n++ {
		number := strconv.AppendInt(request[id:id], n, 10)
		if argument >= 0 {
			copy(request[argument:], number[:numberWidth])
		}
		if _, err := conn.Write(request); err != nil {
			return nil, err
		}
		response, err := http.ReadResponse(reader, nil)
		if err != nil {
			return nil, err
		}
		body.Reset()
		_, err = body.ReadFrom(response.Body)
		reply := body.Bytes()
		if err = cmp.Or(err, response.Body.Close()); err != nil || len(reply) < w.atLeast ||
			!bytes.Contains(reply[:min(len(reply), 80)], number) || !bytes.Contains(reply[max(0, len(reply)-2000):], []byte(w.wants)) {
			return nil, fmt.Errorf("%s answers %s (%v) with %d bytes: %.300s", to.name, response.Status, err, len(reply), reply) //nolint:errorlint // it may be nil
		}
		end := time.Now()
		latencies, start = append(latencies, end.Sub(start)), end
	}
	return latencies, nil
}

// figures are one round's, or the median round's.
type figures struct {
	rate     float64
	p50, cpu time.Duration
	// calls counts all rounds.
	calls int
}

func (w work) round(b *testing.B, to target, length time.Duration) figures {
	var mu sync.Mutex
	var all []time.Duration
	var clients sync.WaitGroup
	start, before := time.Now(), cpuTime(to.pid)
	for client := range w.clients {
		clients.Go(func() {
			latencies, err := w.loop(to, client, start.Add(length))
			mu.Lock()
			defer mu.Unlock()
			if all = append(all, latencies...); err != nil {
				b.Error(err)
			}
		})
	}
	if clients.Wait(); b.Failed() {
		b.FailNow()
	}
	return figures{
		rate: float64(len(all)) / time.Since(start).Seconds(), p50: percentile(all, 50),
		cpu: (cpuTime(to.pid) - before) / time.Duration(len(all)), calls: len(all),
	}
}

// compare interleaves the targets, so that a noisy moment hits them alike, and returns each one's median round.
func (w work) compare(b *testing.B, targets ...target) []figures {
	results, medians := make([][]figures, len(targets)), make([]figures, len(targets))
	for i, to := range targets {
		medians[i].calls = w.round(b, to, warmUp).calls
	}
	for range rounds {
		for i, to := range targets {
			results[i] = append(results[i], w.round(b, to, roundLength))
			medians[i].calls += results[i][len(results[i])-1].calls
		}
	}
	for i := range targets {
		slices.SortFunc(results[i], func(a, b figures) int { return cmp.Compare(a.rate, b.rate) })
		results[i][rounds/2].calls = medians[i].calls
		medians[i] = results[i][rounds/2]
	}
	b.ReportMetric(0, "ns/op")
	return medians
}

func percentile(samples []time.Duration, percent int) time.Duration {
	slices.Sort(samples)
	return samples[len(samples)*percent/100]
}

func cpuTime(pid int) time.Duration {
	if pid == 0 {
		return 0
	}
	_, after, _ := strings.Cut(string(harness.Must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)))), ") ")
	fields := strings.Fields(after)
	const user, system, tick = 11, 12, 10 * time.Millisecond
	return time.Duration(harness.Must(strconv.Atoi(fields[user]))+harness.Must(strconv.Atoi(fields[system]))) * tick
}

func microseconds(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// atLeast and atMost report a figure, and say whether it meets its target. A miss fails nothing.
func atLeast(b *testing.B, value float64, unit string, target float64) {
	judge(b, value, unit, "at least", target, value >= target)
}

func atMost(b *testing.B, value float64, unit string, target float64) {
	judge(b, value, unit, "at most", target, value <= target)
}

func judge(b *testing.B, value float64, unit, bound string, target float64, met bool) {
	b.ReportMetric(value, unit)
	b.ReportMetric(0, "ns/op")
	b.Logf("%s: %.2f %s, for a target of %s %g", map[bool]string{true: "met", false: "MISSED"}[met], value, unit, bound, target)
}
