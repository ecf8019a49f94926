// Package pins remembers each upstream tool's definition as first seen, records
// changes, and holds those that an operator must accept.
//
// What is held is worked out from the accepted definitions alone, so a change is held even when it could not be recorded.
package pins

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"github.com/aymanbagabas/go-udiff"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"hubd/internal/hub/api"
	"hubd/internal/hub/catalog"
	"hubd/internal/hub/config"
	"hubd/internal/hub/journal"
	"hubd/internal/hub/mask"
	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/source"
	"hubd/internal/hub/store"
)

const maxDiff = 16 << 10

// version is one definition of a tool. The zero version is none.
type version struct {
	Digest     string         `json:"digest"`
	Read       bool           `json:"read,omitzero"`
	Definition jsontext.Value `json:"definition,omitzero"`
}

type pin struct {
	Accepted version `json:"accepted"`
	// Waiting is the last change that was reported as held.
	Waiting version   `json:"waiting,omitzero"`
	Since   time.Time `json:"since,omitzero"`
}

// Pins is not safe for concurrent use.
type Pins struct {
	journal *journal.Journal
	masker  *mask.Masker
	// pins are by upstream, then tool.
	pins map[string]map[string]pin
	seen map[string]sighting
}

// sighting caches a catalog's versions, and whether they are on record.
type sighting struct {
	catalog  *source.Catalog
	settings *config.Upstream
	versions map[string]version
	recorded bool
}

// New returns pins that know nothing until Load.
func New(j *journal.Journal, masker *mask.Masker) *Pins {
	return &Pins{journal: j, masker: masker, pins: map[string]map[string]pin{}, seen: map[string]sighting{}}
}

// Load reads the accepted definitions, which another replica may have changed.
func (p *Pins) Load(ctx context.Context) error {
	loaded := map[string]map[string]pin{}
	err := p.journal.DB().Read(ctx, func(s *store.Session) error {
		for _, upstream := range store.Column[string](s, "SELECT DISTINCT upstream FROM pins") {
			loaded[upstream] = read(s, upstream)
		}
		return nil
	})
	if err == nil {
		p.pins = loaded
	}
	return err
}

func read(s *store.Session, upstream string) map[string]pin {
	pins := map[string]pin{}
	for row := range s.Rows("SELECT tool, record FROM pins WHERE upstream = ?", upstream) {
		var tool string
		var record []byte
		var pinned pin
		if row.Scan(&tool, &record) && s.Check(json.Unmarshal(record, &pinned, api.JSON)) {
			pins[tool] = pinned
		}
	}
	return pins
}

func save(tx *journal.Tx, upstream, tool string, pinned pin) {
	record, err := json.Marshal(pinned, api.JSON)
	tx.Check(err)
	tx.Exec("INSERT INTO pins (upstream, tool, record) VALUES (?, ?, ?) ON CONFLICT (upstream, tool) DO UPDATE SET record = excluded.record",
		upstream, tool, store.Text(string(record)))
}

// Review records what has changed in an upstream's offer, fills in its Hidden and Demoted
// tools, and returns them. After an error that is still done, and the next Review records it.
func (p *Pins) Review(offer *catalog.Offer) (held []api.Pin, err error) {
	seen := p.seen[offer.Name]
	if seen.catalog != offer.Catalog || seen.settings != offer.Upstream {
		seen = sighting{catalog: offer.Catalog, settings: offer.Upstream, versions: p.versions(offer.Catalog)}
	}
	if !seen.recorded {
		err = p.record(offer, seen.versions)
		seen.recorded = err == nil
	}
	p.seen[offer.Name] = seen

	offer.Hidden, offer.Demoted = map[string]bool{}, map[string]bool{}
	pins := p.pins[offer.Name]
	for _, definition := range offer.Catalog.Tools {
		own := definition.Text("name")
		tool := store.Text(own)
		now, pinned := seen.versions[tool], pins[tool]
		if reason := holdReason(offer.Upstream, own, pinned.Accepted, now); reason != "" && len(pins) > 0 {
			offer.Demoted[own], offer.Hidden[own] = true, offer.Upstream.Pin == config.PinStrict
			held = append(held, api.Pin{
				Upstream: offer.Name, Tool: tool, Digest: now.Digest, Reason: reason, Since: pinned.Since,
				Diff: strings.Split(diff(pinned.Accepted, now), "\n"),
			})
		}
	}
	slices.SortFunc(held, func(a, b api.Pin) int { return cmp.Compare(a.Tool, b.Tool) })
	return held, err
}

func (p *Pins) versions(offered *source.Catalog) map[string]version {
	versions := map[string]version{}
	for _, definition := range offered.Tools {
		canonical := rawjson.Canonical(definition.JSON())
		sum := sha256.Sum256(canonical)
		versions[store.Text(definition.Text("name"))] = version{hex.EncodeToString(sum[:16]), catalog.ReadOnlyHint(definition), p.masker.JSON(canonical)}
	}
	return versions
}

// holdReason says why a definition waits for an operator, or is "" if it does not.
func holdReason(settings *config.Upstream, tool string, accepted, now version) string {
	hintDecides := settings.ReadTools == nil && !settings.WriteTools.Match(tool)
	switch strict := settings.Pin == config.PinStrict; {
	case accepted.Digest == now.Digest:
		return ""
	case strict && accepted.Digest == "":
		return "a new tool; it is hidden until accepted"
	case strict:
		return "its definition changed; it is hidden until accepted"
	case hintDecides && accepted.Digest != "" && !accepted.Read && now.Read:
		return "it was a write and now claims to be a read; it stays a write until accepted"
	}
	return ""
}

func (p *Pins) record(offer *catalog.Offer, versions map[string]version) error {
	news := false
	for tool, now := range versions {
		news = news || p.pins[offer.Name][tool].Accepted.Digest != now.Digest
	}
	if !news {
		return nil
	}
	var pins map[string]pin
	err := p.journal.Commit(func(tx *journal.Tx) error {
		pins = read(tx.Session, offer.Name)
		firstSight := len(pins) == 0
		for tool, now := range versions {
			pinned := pins[tool]
			reason := holdReason(offer.Upstream, tool, pinned.Accepted, now)
			switch {
			case pinned.Accepted.Digest == now.Digest, reason != "" && pinned.Waiting.Digest == now.Digest:
				continue
			case firstSight:
				pinned.Accepted = now
			case reason != "":
				tx.Append(event(offer.Name, tool, api.OutcomeHeld, reason, pinned.Accepted, now))
				pinned.Waiting, pinned.Since = now, time.Now().UTC()
			default:
				if reason = "its definition changed"; pinned.Accepted.Digest == "" {
					reason = "a new tool"
				}
				tx.Append(event(offer.Name, tool, api.OutcomeChanged, reason, pinned.Accepted, now))
				pinned = pin{Accepted: now}
			}
			pins[tool] = pinned
			save(tx, offer.Name, tool, pinned)
		}
		return nil
	})
	if err == nil {
		p.pins[offer.Name] = pins
	}
	return err
}

// Accept takes the held definition with that digest. The caller then loads and reviews again.
func (p *Pins) Accept(operator string, held api.Pin) error {
	now := p.seen[held.Upstream].versions[held.Tool]
	accepted := p.pins[held.Upstream][held.Tool].Accepted
	return p.journal.Commit(func(tx *journal.Tx) error {
		save(tx, held.Upstream, held.Tool, pin{Accepted: now})
		accept := event(held.Upstream, held.Tool, api.OutcomeAccepted, "", accepted, now)
		accept.Operator = operator
		tx.Append(accept)
		return nil
	})
}

func event(upstream, tool, outcome, reason string, before, after version) *api.Event {
	detail := diff(before, after)
	if len(detail) > maxDiff {
		detail = detail[:maxDiff] + "\n (the rest of the diff is left out)"
	}
	return &api.Event{Type: api.TypePin, Outcome: outcome, Upstream: upstream, Tool: tool, Reason: reason, Digest: after.Digest, Detail: detail}
}

func diff(before, after version) string {
	unified := udiff.Unified("before", "after", before.text(), after.text())
	_, hunks, _ := strings.Cut(unified, "+++ after\n")
	return strings.TrimSuffix(hunks, "\n")
}

func (v version) text() string {
	if v.Definition == nil {
		return ""
	}
	indented, _ := jsontext.AppendFormat(nil, v.Definition, api.JSON, jsontext.WithIndent("  "))
	return string(indented) + "\n"
}
