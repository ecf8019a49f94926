package text

import "strings"

// maxDepth bounds the indentation of unwrapped text, so that deep nesting cannot blow it up.
const maxDepth = 32

// Doc is text that wraps and folds. The console shows it in a pane, and the subcommands print it whole.
type Doc []Block

// Block is one paragraph of a Doc.
type Block struct {
	// Label stands before the first row. Further rows are indented as far,
	// so wrapped text cannot pass for a line of its own.
	Label Line
	Text  Line
	// Aside stands at the right edge, or below when there is no room.
	Aside Line
	// Beside is shown in the right half, with this block in the left.
	Beside *Block
	// Depth is the level of indentation. A block that Folds owns the deeper ones after it.
	Depth  int
	Folds  bool
	Folded bool
	// Tree keeps room for a marker, so that the block lines up with siblings that fold.
	Tree bool
	// Closes marks a closing bracket, which folds away with what it closes.
	Closes bool
	// Stop marks the start of a change, for jumps.
	Stop bool
}

// Add appends a paragraph.
func (d *Doc) Add(line Line) { *d = append(*d, Block{Text: line}) }

// Item appends a paragraph with a label, unless its text is empty.
func (d *Doc) Item(label, line Line) {
	if !line.Empty() {
		*d = append(*d, Block{Label: label, Text: line})
	}
}

// Gap appends an empty row, unless the document is empty.
func (d *Doc) Gap() {
	if len(*d) > 0 {
		*d = append(*d, Block{})
	}
}

// Section appends a heading that folds body, unless body is empty.
func (d *Doc) Section(heading Line, body Doc) {
	if len(body) > 0 {
		d.Gap()
		d.Nest(Block{Text: heading}, body)
	}
}

// Nest appends head, and body one level below it.
func (d *Doc) Nest(head Block, body Doc) {
	head.Folds = len(body) > 0
	*d = append(*d, head)
	for _, block := range body {
		block.Depth += head.Depth + 1
		*d = append(*d, block)
	}
}

// Paragraphs makes a block of each line of raw.
func Paragraphs(role Role, raw string) Doc {
	var doc Doc
	for line := range strings.Lines(raw) {
		doc.Add(role.Of(strings.TrimSuffix(line, "\n")))
	}
	return doc
}

// Rows lays the block out in width cells, with the marker of its fold.
func (b *Block) Rows(width int) []Line {
	switch {
	case b.Folds && b.Folded:
		return b.rows(width, Accent.Of("▸ "))
	case b.Folds:
		return b.rows(width, Dim.Of("▾ "))
	case b.Tree:
		return b.rows(width, Spaces(2))
	}
	return b.rows(width, Line{})
}

// Height is the number of Rows. Most blocks plainly fit in one, and need no laying out.
func (b *Block) Height(width int) int {
	room := width - 2*b.Depth - 4
	if b.Beside != nil {
		room = (room - 3) / 2
	}
	if b.bytes() <= room && (b.Beside == nil || b.Beside.bytes() <= room) {
		return 1
	}
	return len(b.Rows(width))
}

// bytes bounds the block's width, since no character has more cells than bytes.
func (b *Block) bytes() int { return len(b.Label.text) + len(b.Text.text) + len(b.Aside.text) }

func (b *Block) rows(width int, marker Line) []Line {
	if width == 0 {
		return []Line{JoinWith("  ", Join(Spaces(2*min(b.Depth, maxDepth)), b.Label, b.Text), b.Aside)}
	}
	if b.Beside != nil {
		return b.sideBySide(width)
	}
	lead, body := Join(Spaces(min(2*b.Depth, width/3)), marker, b.Label), b.Text
	if lead.Width() > width/2 {
		lead, body = Join(Spaces(min(2*b.Depth, width/3)), marker), Join(b.Label, b.Text)
	}
	room := width - lead.Width()
	if !b.Aside.Empty() {
		if body.Width()+2+b.Aside.Width() <= room {
			body = Spread(body, b.Aside, room)
		} else {
			body = JoinWith("  ", body, b.Aside)
		}
	}
	rows := body.Wrap(room)
	for i := range rows {
		if i == 1 {
			lead = Spaces(lead.Width())
		}
		rows[i] = Join(lead, rows[i])
	}
	return rows
}

func (b *Block) sideBySide(width int) []Line {
	half, alone := (width+2*b.Depth-3)/2, *b
	alone.Beside = nil
	left, right := alone.Rows(half), b.Beside.Rows(width-half-3)
	rows := make([]Line, max(len(left), len(right)))
	for i := range rows {
		if i < len(left) {
			rows[i] = left[i]
		}
		rows[i] = rows[i].Fit(half).Add(Border, " │ ")
		if i < len(right) {
			rows[i] = Join(rows[i], right[i])
		}
	}
	return rows
}

// Print returns the whole document, unfolded and without styles. A width of 0 does not wrap.
func (d Doc) Print(width int) string {
	var out strings.Builder
	for i := range d {
		for _, row := range d[i].rows(width, Line{}) {
			out.WriteString(row.text)
			out.WriteByte('\n')
		}
	}
	return out.String()
}
