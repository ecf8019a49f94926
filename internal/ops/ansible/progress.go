package ansible

import (
	"slices"
	"strings"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/hub/mask"
	"hubd/internal/hub/source"
	"hubd/internal/ops/ansible/callback"
	"hubd/internal/ops/ansible/plan"
)

const (
	maxPrinted = 2000
	// hostsPerUpdate spaces out the copies of a long host list, which would cost its square.
	hostsPerUpdate = 64
)

// progress reports a run to its job as it goes, masked, and counts its results.
type progress struct {
	job    source.Job
	masker *mask.Masker
	check  bool

	hosts       []api.HostProgress
	index       map[string]int
	unpublished int
	// failures say, for a run that fails, where and why.
	failures []string

	task        string
	taskID      string
	taskStarted time.Time
	taskFailed  bool
}

func newProgress(job source.Job, masker *mask.Masker, check bool) *progress {
	return &progress{job: job, masker: masker, check: check, index: map[string]int{}}
}

func (p *progress) handle(event callback.Event) {
	switch {
	case event.Play != nil:
		p.endTask()
		p.print("PLAY [" + event.Play.Name + "]")
		for _, host := range event.Play.Hosts {
			p.host(host)
		}
	case event.Task != nil && event.Task.ID != p.taskID && event.Task.Meta == "":
		p.startTask(event.Task)
	case event.Begun != nil:
		p.host(event.Begun.Host).Task = p.masker.Text(event.Begun.Task.Name)
		p.changed()
	case event.Result != nil && event.Result.Task.Meta == "":
		p.count(event.Result)
		p.changed()
	}
}

func (p *progress) startTask(task *callback.Task) {
	p.endTask()
	p.task, p.taskID, p.taskStarted, p.taskFailed = p.masker.Text(task.Name), task.ID, time.Now(), false
	if task.Handler {
		p.print("HANDLER [" + task.Name + "]")
	} else {
		p.print("TASK [" + task.Name + "]")
	}
}

func (p *progress) endTask() {
	if p.taskID != "" {
		p.job.Task(p.task, p.taskStarted, time.Now(), p.taskFailed)
		p.taskID = ""
	}
}

func (p *progress) count(result *callback.Result) {
	host, verdict := p.host(result.Host), result.Verdict(p.check)
	host.Task = ""
	line := verdict + ": [" + result.Host + "]"
	switch {
	case result.Ignored:
		host.OK++
		line += " (ignored) " + result.Failure()
	case result.Broke():
		if result.Status == callback.Failed {
			host.Failed++
		} else {
			host.Unreachable++
		}
		line += " " + result.Failure()
		p.taskFailed = true
		p.failures = append(p.failures, plan.Shorten(p.masker.Text(result.Task.Name+": "+line), maxPrinted))
	case result.Status == callback.Skipped:
		host.Skipped++
	case verdict == "changed":
		host.Changed++
		host.OK++
	default:
		host.OK++
	}
	p.print(line)
}

func (p *progress) host(name string) *api.HostProgress {
	i, known := p.index[name]
	if !known {
		i = len(p.hosts)
		p.index[name] = i
		p.hosts = append(p.hosts, api.HostProgress{Recap: api.Recap{Host: name}})
	}
	return &p.hosts[i]
}

func (p *progress) changed() {
	if p.unpublished++; p.unpublished*hostsPerUpdate >= len(p.hosts) {
		p.job.Hosts(slices.Clone(p.hosts))
		p.unpublished = 0
	}
}

func (p *progress) print(text string) {
	for line := range strings.SplitSeq(plan.Shorten(p.masker.Text(text), maxPrinted), "\n") {
		p.job.Print(line)
	}
}

// finish returns Ansible's own recap or, when the run was cut short, the counts so far.
func (p *progress) finish(summary callback.Summary) []api.Recap {
	p.taskFailed = p.taskFailed || !summary.Finished
	p.endTask()
	for _, recap := range summary.Recap {
		*p.host(recap.Host) = api.HostProgress{Recap: recap}
	}
	var recaps []api.Recap
	for _, host := range p.hosts {
		recaps = append(recaps, host.Recap)
	}
	slices.SortFunc(recaps, func(a, b api.Recap) int { return strings.Compare(a.Host, b.Host) })
	if summary.Finished {
		p.job.Print("RECAP")
		for _, recap := range recaps {
			p.job.Print(plan.RecapLine(recap))
		}
	}
	p.job.Hosts(p.hosts)
	return recaps
}
