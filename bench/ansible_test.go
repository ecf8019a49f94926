package bench_test

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"hubd/e2e/harness"
	"hubd/internal/ops/ansible/ansibletest"
)

// BenchmarkAnsibleCheck sets a check through hubd against a bare `ansible-playbook --check --diff`
// of the same playbook. Each round runs bare, hubd, hubd, bare, so that a steady drift of the machine cancels out.
// HUBD_BENCH_PLAN is the size, as HOSTSxTASKS; at the default a round takes many minutes.
func BenchmarkAnsibleCheck(b *testing.B) {
	var hosts, tasks int
	if _, err := fmt.Sscanf(cmp.Or(os.Getenv("HUBD_BENCH_PLAN"), "50x40"), "%dx%d", &hosts, &tasks); err != nil {
		b.Fatalf("HUBD_BENCH_PLAN must be as 50x40: %v", err)
	}
	repo, binDir := fleet(b, hosts, tasks), ansibletest.System(b)
	hub := harness.Start(b, `
routes:
  main: {listen: $listen(main), clients: {agent: {key_hash: $key(agent)}}, expose: {ops: all}}
ops:
  ansible: {repo: "`+repo.Dir+`", bin_dir: "`+binDir+`", inventory: hosts.ini, playbooks: [site.yml], check_timeout: 2h}`)
	agent := hub.Connect("main", "agent")

	var plan string
	var bare, bareCPU, through, shown time.Duration
	runBare := func() {
		cmd := exec.Command(filepath.Join(binDir, "ansible-playbook"), "--inventory=hosts.ini", "--check", "--diff", "site.yml")
		cmd.Dir, cmd.Env = repo.Dir, append(os.Environ(), "LC_ALL=C.UTF-8")
		if changed := strings.Count(harness.Run(b, cmd).OK(b), "changed: ["); changed != hosts*tasks {
			b.Fatalf("the bare run has %d changes", changed)
		}
		bareCPU += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	}
	runThrough := func() {
		plan = agent.Finish(agent.Call("ops_ansible_check", harness.Args{"playbook": "site.yml"})).OK(b).Field("plan_id")
	}
	for b.Loop() {
		bare += elapsed(runBare)
		through += elapsed(runThrough) + elapsed(runThrough)
		bare += elapsed(runBare)
		if made := harness.Must(hub.Admin.Plan(b.Context(), plan)); len(made.Body.Changes) != hosts*tasks {
			b.Fatalf("the plan has %d changes", len(made.Body.Changes))
		}
		shown += elapsed(func() { harness.Contains(b, hub.Run("show", plan).OK(b), fmt.Sprint("Task ", tasks-1)) })
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(bare.Seconds()/float64(2*b.N), "bare-s")
	b.ReportMetric(through.Seconds()/float64(2*b.N), "hubd-s")
	b.ReportMetric(100*(through.Seconds()/bare.Seconds()-1), "added-%")
	b.ReportMetric(100*(familyCPU(hub.Pid()).Seconds()/bareCPU.Seconds()-1), "added-cpu-%")
	b.ReportMetric(1000*shown.Seconds()/float64(b.N), "hubtui-show-ms")
}

// fleet is the hardest case for a plan: each task changes a file on each host, and no two diffs are equal.
func fleet(b *testing.B, hosts, tasks int) *ansibletest.Repo {
	repo := ansibletest.NewRepo(b, fmt.Sprintf("host-[1:%d]", hosts))
	repo.Put("app.conf", strings.Repeat("setting = value\n", 40))
	playbook := []string{"- hosts: all\n  gather_facts: false\n  tasks:"}
	for task := range tasks {
		playbook = append(playbook, fmt.Sprintf(`{name: Task %d, lineinfile: {path: "{{ root }}/app.conf", line: "key%[1]d = {{ inventory_hostname }}"}}`, task))
	}
	repo.Write("site.yml", strings.Join(playbook, "\n    - ")+"\n")
	repo.Commit("Fleet")
	return repo
}

// familyCPU is what a process and its ended children have used. Other load on the machine hardly affects it.
func familyCPU(pid int) (total time.Duration) {
	const tick = 10 * time.Millisecond
	for _, ticks := range strings.Fields(string(harness.Must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)))))[13:17] {
		total += tick * time.Duration(harness.Must(strconv.Atoi(ticks)))
	}
	return total
}

func elapsed(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start)
}
