package text

import "slices"

// Column describes one column of a list.
type Column struct {
	Title string
	// Width is the width on a narrow screen. The one column that has none takes what is left.
	Width int
	// Wide replaces Width on a screen of at least wideScreen cells.
	Wide  int
	Right bool
	// From is the narrowest screen that has room for the column.
	From int
	// Spills lets a cell run on into the next when that is empty.
	Spills bool
}

const (
	columnGap  = 2
	wideScreen = 110
	// narrowest keeps an id whole.
	narrowest = 12
)

// Columns lay out rows of cells.
type Columns []Column

// Titles returns the cells of the heading row.
func (c Columns) Titles() []Line {
	titles := make([]Line, len(c))
	for i := range c {
		titles[i] = Dim.Of(c[i].Title)
	}
	return titles
}

// Row lays one row out on a screen of that width. No cell moves another, so a new row redraws only itself.
func (c Columns) Row(width int, cells []Line) Line {
	widths, rest := make([]int, len(c)), width+columnGap
	for i, column := range c {
		if widths[i] = column.Width; width >= wideScreen {
			widths[i] = max(column.Width, column.Wide)
		}
		if width >= column.From {
			rest -= widths[i] + columnGap
		}
	}
	for i, column := range c {
		switch {
		case width < column.From:
			widths[i] = 0
		case column.Width == 0:
			widths[i] = rest
		}
	}
	return c.join(widths, cells).Clip(width)
}

// Table lays rows out under their titles, with each column as wide as its widest cell. It clips nothing.
func (c Columns) Table(rows [][]Line) Doc { return c.TableIn(0, rows) }

// TableIn is Table with the widest columns clipped until a row fits in width, unless that is 0.
func (c Columns) TableIn(width int, rows [][]Line) Doc {
	rows = append([][]Line{c.Titles()}, rows...)
	widths := make([]int, len(c))
	for _, cells := range rows {
		for i, cell := range cells {
			widths[i] = max(widths[i], cell.Width())
		}
	}
	total := columnGap * (len(c) - 1)
	for _, cells := range widths {
		total += cells
	}
	for ; width > 0 && total > width && slices.Max(widths) > narrowest; total-- {
		widths[slices.Index(widths, slices.Max(widths))]--
	}
	var doc Doc
	for _, cells := range rows {
		doc.Add(c.join(slices.Clone(widths), cells))
	}
	return doc
}

func (c Columns) join(widths []int, cells []Line) Line {
	parts, owed := make([]Line, 0, 2*len(cells)), 0
	for i, cell := range cells {
		if widths[i] <= 0 {
			continue
		}
		if c[i].Spills && cells[i+1].Empty() && widths[i+1] > 0 {
			widths[i], widths[i+1] = widths[i]+columnGap+widths[i+1], 0
		}
		cell = cell.Clip(widths[i])
		slack := widths[i] - cell.Width()
		if c[i].Right {
			owed, slack = owed+slack, 0
		}
		if !cell.Empty() {
			parts, owed = append(parts, Spaces(owed), cell), 0
		}
		owed += slack + columnGap
	}
	return Join(parts...)
}
