package ansible

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"hubd/internal/hub/config"
	"hubd/internal/hub/mask"
	"hubd/internal/ops/ansible/runner"
	"hubd/internal/ops/ansible/supervisor"
)

// ProbeResult is one thing that was probed. Fix is set with Err.
type ProbeResult struct {
	What string
	Err  error
	Fix  string
}

type prober struct {
	cfg     *config.Ansible
	runner  *runner.Runner
	results []ProbeResult
}

// Probe tries all that the config names, in scratchDir. It contacts the repository and the
// sources of its requirements, but no host. What a failure makes pointless is left out.
func Probe(ctx context.Context, cfg *config.Ansible, scratchDir string) []ProbeResult {
	p := &prober{cfg: cfg, runner: runner.New(cfg, scratchDir, mask.New())}
	_, err := exec.LookPath("git")
	hasGit := p.report("git", err, "Install git.")
	hasAnsible := p.report("ansible-playbook", p.program(ctx), "Install ansible-core 2.14 or later, or name its folder in ops.ansible.bin_dir.")
	p.sshFiles(ctx)
	if !hasGit {
		return p.results
	}
	head, err := p.runner.Repo.Fetch(ctx)
	if !p.report("playbook repository", err, "Check ops.ansible.repo and ref. Over SSH, git_key_file must be allowed to read it, and known_hosts_file must have its host key.") {
		return p.results
	}
	p.report("playbooks", p.playbooks(ctx, head.Hash), "Correct ops.ansible.playbooks: the names start at ops.ansible.dir, and must be committed.")
	if hasAnsible {
		p.checkout(ctx, head.Hash)
	}
	return p.results
}

func (p *prober) report(what string, err error, fix string) bool {
	if err == nil {
		fix = ""
	}
	p.results = append(p.results, ProbeResult{What: what, Err: err, Fix: fix})
	return err == nil
}

func (p *prober) program(ctx context.Context) error {
	program, err := p.runner.Program("ansible-playbook")
	if err != nil {
		return err
	}
	return succeeds(ctx, program, "--version")
}

func succeeds(ctx context.Context, name string, args ...string) error {
	program, err := exec.LookPath(name)
	if err == nil {
		_, err = supervisor.Command{Args: append([]string{program}, args...), Env: supervisor.Environment()}.Output(ctx)
	}
	return err
}

func (p *prober) sshFiles(ctx context.Context) {
	for _, key := range slices.Compact([]string{p.cfg.SSHKeyFile, p.cfg.GitKeyFile}) {
		if key != "" {
			p.report("SSH key "+key, succeeds(ctx, "ssh-keygen", "-y", "-P", "", "-f", key),
				"It must be a private key without a passphrase, which only hubd's user can read (chmod 600). OpenSSH's client must be installed.")
		}
	}
	if file := p.cfg.KnownHostsFile; file != "" {
		p.report("known hosts "+file, succeeds(ctx, "ssh-keygen", "-l", "-f", file),
			"Fill it with `ssh-keyscan HOST >> "+file+"`, and compare the fingerprints with the hosts' own.")
	}
}

func (p *prober) playbooks(ctx context.Context, commit string) error {
	names, err := playbooks(ctx, p.cfg, p.runner.Repo, commit)
	if err != nil {
		return err
	}
	unmatched := slices.DeleteFunc(slices.Clone(p.cfg.Playbooks), func(glob string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return listed(config.Globs{glob}, name) })
	})
	if len(unmatched) > 0 {
		return fmt.Errorf("commit %.7s has no file that matches %s", commit, strings.Join(unmatched, ", "))
	}
	return nil
}

func (p *prober) checkout(ctx context.Context, commit string) {
	workspace, err := p.runner.Open(ctx, commit)
	if !p.report("checkout and requirements", err, "Check ops.ansible.dir, requirements and vault_password_file.") {
		return
	}
	defer workspace.Close()
	found := workspace.Vault
	switch {
	case len(found.Locked) == 0 && p.cfg.VaultPasswordFile == "":
	case len(found.Locked) > 0 && found.Opened == 0:
		p.report("vault password", fmt.Errorf("%s cannot be decrypted", found.Locked[0]), "Put the vault's password in the file that ops.ansible.vault_password_file names.")
		return
	default:
		p.report("vault password", nil, "")
	}
	hosts, err := inventory(ctx, workspace, "")
	if failed, ok := errors.AsType[*failedError](err); ok {
		err = errors.New(strings.Join(failed.details, "\n"))
	} else if err == nil && len(hosts) == 0 && p.cfg.Inventory != "" {
		err = errors.New("it has no host")
	}
	p.report(strings.TrimSpace("inventory "+p.cfg.Inventory), err, "Correct ops.ansible.inventory: it starts at ops.ansible.dir, and must be committed.")
}
