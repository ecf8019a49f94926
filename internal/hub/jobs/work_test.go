package jobs

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"

	"hubd/internal/hub/api"
	"hubd/internal/hub/source"
)

func TestLaneTakesHigherPriorityFirstAndThenTheOldest(t *testing.T) {
	r := newRig(t)
	first := r.submit(0, newJob(api.Queued, "a", ""))
	r.await(t, first, api.Running)
	urgent := newJob(api.Queued, "a", "")
	urgent.Target.Priority = 1
	older, newer := r.submit(1, newJob(api.Queued, "a", "")), r.submit(0, newJob(api.Queued, "a", ""))
	turns := []string{first, r.submit(1, urgent), older, newer}
	for i, id := range turns {
		r.await(t, id, api.Running)
		if slices.ContainsFunc(turns[i+1:], func(later string) bool { return r.get(later).State != api.Queued }) {
			t.Fatalf("a job has jumped the queue in turn %d", i)
		}
		r.open("run " + id)
	}
}

func TestCheckedJobOutlastsItsDeadlineAndARestart(t *testing.T) {
	r := newRig(t)
	claimed := func(id string) { eventually(t, "the check", func() bool { return r.get(id).Owner != "" }) }
	late := r.submit(0, newJob(api.Queued, "a", checkWaits))
	claimed(late)
	behind := r.submit(0, newJob(api.Queued, "a", ""))
	must(0, errors.Join(r.age(0, late), r.age(0, behind)))
	r.await(t, behind, api.Expired)
	r.open("check " + late)
	r.await(t, late, api.Running)

	for _, crash := range []bool{false, true} {
		id := r.submit(0, newJob(api.Queued, source.NewID("lane"), checkWaits))
		claimed(id)
		for _, replica := range r.replicas {
			replica.stop(crash)
			replica.start(r.world)
		}
		r.open("check " + id)
		r.open("run " + id)
		r.await(t, id, api.Succeeded)
	}
}

// absent is a source that is not up for the first check.
type absent struct {
	*world

	seen atomic.Bool
}

func (a *absent) Recheck(context.Context, *Job, *Run) error {
	if a.seen.Swap(true) {
		return nil
	}
	return source.ErrUnavailable
}

func TestFailedCheckIsTriedAgain(t *testing.T) {
	r := newRig(t)
	executor := &absent{world: r.world}
	for _, replica := range r.replicas {
		replica.stop(false)
		replica.start(executor)
	}
	id := r.submit(0, newJob(api.Queued, "a", ""))
	r.open("run " + id)
	r.await(t, id, api.Succeeded)
}

func TestRepeatJoinsUntilTheResultIsSent(t *testing.T) {
	r := newRig(t)
	job := newJob(api.Queued, "", "")
	r.open("run " + job.ID)
	waiter := must(r.on(0).Submit(new(*job), 10))
	<-waiter.Ended
	repeat := func(n int) *Waiter {
		again := newJob(api.Pending, "", "")
		again.RepeatKey = job.RepeatKey
		return must(r.on(n).Submit(again, 10))
	}
	waiter.Sent(false)
	if waiter = repeat(1); waiter.Job.ID != job.ID {
		t.Fatal("a result that did not get through is not joined")
	}
	waiter.Sent(true)
	if waiter = repeat(1); waiter.Joined {
		t.Fatal("a delivered result is joined")
	}
}
