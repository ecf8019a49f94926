package pane

import (
	"regexp"
	"slices"
	"sort"

	"hubd/internal/tui/text"
)

// Reader shows a document that scrolls, folds and can be searched. It knows what has been on the screen.
type Reader struct {
	id    string
	stamp any
	doc   text.Doc

	width, height int
	// shown are the blocks that no fold hides, and total their rows.
	shown       []placed
	total       int
	top, cursor int

	refolded bool
	search   *regexp.Regexp
	seen     map[spot]bool
	// wrapped is the last block that was laid out, since one may be far longer than the screen.
	wrapped struct {
		block int
		rows  []text.Line
	}
}

type placed struct{ block, row, height int }

// spot is one row of one block.
type spot struct{ block, part int }

// Show sets the document. It is built again only when the comparable stamp changes,
// and while the id stays, so do the position, the folds and the search.
func (r *Reader) Show(id string, stamp any, build func() text.Doc) {
	if id == r.id && stamp == r.stamp {
		return
	}
	old := r.doc
	if id != r.id {
		*r = Reader{width: r.width, height: r.height}
	}
	r.id, r.stamp, r.doc = id, stamp, build()
	if r.refolded {
		carryFolds(old, r.doc)
	}
	// A row of a split block holds half the text, so having seen it says nothing of the other layout.
	if !slices.EqualFunc(old, r.doc, func(a, b text.Block) bool { return (a.Beside == nil) == (b.Beside == nil) }) {
		r.seen = nil
	}
	r.layOut()
}

func carryFolds(from, to text.Doc) {
	states := map[string][]bool{}
	for i := range from {
		if title := from[i].Text.String(); from[i].Folds {
			states[title] = append(states[title], from[i].Folded)
		}
	}
	for i := range to {
		if title := to[i].Text.String(); to[i].Folds && len(states[title]) > 0 {
			to[i].Folded, states[title] = states[title][0], states[title][1:]
		}
	}
}

// Doc returns the document.
func (r *Reader) Doc() text.Doc { return r.doc }

// Resize sets the pane's size.
func (r *Reader) Resize(width, height int) {
	if r.height = height; width-2 != r.width {
		block := r.spotAt(r.cursor).block
		r.width, r.seen = width-2, nil
		r.layOut()
		r.place(block)
	}
}

func (r *Reader) layOut() {
	r.shown, r.total, r.wrapped.rows = r.shown[:0], 0, nil
	for i := 0; i < len(r.doc) && r.width > 0; i++ {
		height := r.doc[i].Height(r.width)
		r.shown = append(r.shown, placed{i, r.total, height})
		if r.total += height; r.doc[i].Folded {
			i = r.lastOwned(i)
		}
	}
}

// lastOwned returns the last block that folds away with head.
func (r *Reader) lastOwned(head int) int {
	last, depth := head, r.doc[head].Depth
	for last+1 < len(r.doc) && r.doc[last+1].Depth > depth {
		last++
	}
	if last+1 < len(r.doc) && r.doc[last+1].Closes && r.doc[last+1].Depth == depth {
		last++
	}
	return last
}

func (r *Reader) spotAt(row int) spot {
	if len(r.shown) == 0 {
		return spot{}
	}
	at := r.shown[max(sort.Search(len(r.shown), func(i int) bool { return r.shown[i].row > row })-1, 0)]
	return spot{at.block, min(row-at.row, at.height-1)}
}

// rowOf returns the first row of a block, or of the fold that hides it.
func (r *Reader) rowOf(block int) int {
	if len(r.shown) == 0 {
		return 0
	}
	return r.shown[max(sort.Search(len(r.shown), func(i int) bool { return r.shown[i].block > block })-1, 0)].row
}

func (r *Reader) place(block int) { r.Move(r.rowOf(block) - r.cursor) }

func (r *Reader) rows(block int) []text.Line {
	if r.wrapped.rows == nil || r.wrapped.block != block {
		r.wrapped.block, r.wrapped.rows = block, r.marked(r.doc[block]).Rows(r.width)
	}
	return r.wrapped.rows
}

func (r *Reader) marked(block text.Block) *text.Block {
	if r.search != nil {
		block.Text = block.Text.Restyle(r.search.FindAllStringIndex(block.Text.String(), -1), text.Match)
		block.Aside = block.Aside.Restyle(r.search.FindAllStringIndex(block.Aside.String(), -1), text.Match)
		if block.Beside != nil {
			block.Beside = r.marked(*block.Beside)
		}
	}
	return &block
}

// Move moves the cursor, and scrolls to keep it in sight.
func (r *Reader) Move(by int) {
	r.cursor = max(min(r.cursor+by, r.total-1), 0)
	r.top = max(min(r.top, r.cursor), r.cursor-max(r.height, 1)+1)
}

// Scroll moves the text, and the cursor with it.
func (r *Reader) Scroll(by int) {
	r.top = max(min(r.top+by, r.total-r.height), 0)
	r.cursor = max(min(r.cursor+by, r.total-1), 0)
}

// Below counts the rows under the pane.
func (r *Reader) Below() int { return max(r.total-r.top-r.height, 0) }

// Above counts the rows over the pane.
func (r *Reader) Above() int { return r.top }

// Draw returns the visible rows, and notes them as seen.
func (r *Reader) Draw(focused bool) []text.Line {
	r.top = max(min(r.top, r.total-r.height), 0)
	r.cursor = max(min(r.cursor, r.total-1, r.top+r.height-1), r.top)
	if r.seen == nil {
		r.seen = map[spot]bool{}
	}
	var lines []text.Line
	for row := r.top; row < min(r.top+r.height, r.total); row++ {
		at, gutter := r.spotAt(row), text.Spaces(1)
		if r.seen[at] = true; focused && row == r.cursor {
			gutter = text.Accent.Of("▌")
		}
		lines = append(lines, text.Join(gutter, r.rows(at.block)[at.part]))
	}
	return lines
}

// Unseen counts the rows of the first blocks that have never been on the screen, folded ones included.
func (r *Reader) Unseen(blocks int) (count int) {
	for i := range min(blocks, len(r.doc)) {
		if block := &r.doc[i]; !block.Text.Empty() || !block.Label.Empty() || block.Beside != nil {
			for part := range block.Height(r.width) {
				if !r.seen[spot{i, part}] {
					count++
				}
			}
		}
	}
	return count
}

// owners returns the blocks that can fold a block away, innermost first.
func (r *Reader) owners(block int) (heads []int) {
	depth := r.doc[block].Depth
	if r.doc[block].Closes {
		depth++
	}
	for i := block - 1; i >= 0 && depth > 0; i-- {
		if r.doc[i].Depth < depth {
			if depth = r.doc[i].Depth; r.doc[i].Folds {
				heads = append(heads, i)
			}
		}
	}
	return heads
}

// Fold folds or unfolds the section at the cursor.
func (r *Reader) Fold() {
	if len(r.doc) == 0 {
		return
	}
	head := r.spotAt(r.cursor).block
	if owners := r.owners(head); !r.doc[head].Folds && len(owners) > 0 {
		head = owners[0]
	}
	r.doc[head].Folded, r.refolded = r.doc[head].Folds && !r.doc[head].Folded, true
	r.layOut()
	r.place(head)
}

// FoldAll unfolds everything or, if nothing is folded, folds the outermost sections.
func (r *Reader) FoldAll() {
	block, fold := r.spotAt(r.cursor).block, !slices.ContainsFunc(r.doc, func(b text.Block) bool { return b.Folded })
	for i := range r.doc {
		r.doc[i].Folded = fold && r.doc[i].Folds && r.doc[i].Depth == 0
	}
	r.refolded = true
	r.layOut()
	r.place(block)
}

// Search marks a text, in any case, and goes to its first match from the cursor on. "" ends the search.
func (r *Reader) Search(query string) (found bool) {
	if r.search, r.wrapped.rows = nil, nil; query == "" {
		return true
	}
	r.search = regexp.MustCompile("(?i)" + regexp.QuoteMeta(text.Escape(query)))
	return r.jump(0, 1)
}

// Searching reports whether a search is marked.
func (r *Reader) Searching() bool { return r.search != nil }

// Jump goes to the next (1) or previous (-1) match or, without a search, change. It wraps around.
func (r *Reader) Jump(direction int) (found bool) { return r.jump(direction, direction) }

func (r *Reader) jump(skip, direction int) bool {
	from := r.spotAt(r.cursor).block + skip
	for n := range len(r.doc) {
		block := (from + n*direction + 2*len(r.doc)) % len(r.doc)
		if r.stopsAt(&r.doc[block]) {
			r.reveal(block)
			return true
		}
	}
	return false
}

func (r *Reader) stopsAt(block *text.Block) bool {
	if r.search == nil {
		return block.Stop
	}
	return r.search.MatchString(block.Label.String()+block.Text.String()+" "+block.Aside.String()) || block.Beside != nil && r.stopsAt(block.Beside)
}

func (r *Reader) reveal(block int) {
	for _, head := range r.owners(block) {
		if r.doc[head].Folded {
			r.doc[head].Folded, r.refolded = false, true
			r.layOut()
		}
	}
	r.cursor = r.rowOf(block)
	if r.search != nil {
		r.cursor += max(slices.IndexFunc(r.rows(block), func(row text.Line) bool { return r.search.MatchString(row.String()) }), 0)
	}
	if r.cursor < r.top || r.cursor >= r.top+r.height-2 {
		r.top = max(r.cursor-r.height/3, 0)
	}
}

// Jumps reports whether Jump has anywhere to go.
func (r *Reader) Jumps() bool {
	return r.search != nil || slices.ContainsFunc(r.doc, func(b text.Block) bool { return b.Stop })
}

// Height is the pane's.
func (r *Reader) Height() int { return r.height }
