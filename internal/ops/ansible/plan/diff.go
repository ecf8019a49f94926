package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"

	"hubd/internal/hub/mask"
)

const (
	contextLines = 3
	noNewline    = `\ No newline at end of file`
	// labelled starts the marker of a secret that is known by its value.
	labelled = "[masked:"
)

// retired gives the masked form of each line of one file that a vault value replaces. In a check
// every task finds the file unchanged, so the other tasks' diffs hold those lines too.
type retired map[string]string

// hide masks them in the lines of a diff.
func (r retired) hide(lines []string) {
	for i, line := range lines {
		if masked, found := r[line[1:]]; found {
			lines[i] = line[:1] + masked
		}
	}
}

// maskedDiff compares the texts as they are, and shows the masked form of each line.
// So a line whose only change is a secret still shows as changed.
func maskedDiff(before, after string, masker *mask.Masker, gone retired) []string {
	if before == after {
		return nil
	}
	rawOld, rawNow := slices.Collect(strings.Lines(before)), slices.Collect(strings.Lines(after))
	edits := lcs.DiffLines(rawOld, rawNow)
	old, now := maskLines(before, len(rawOld), masker), maskLines(after, len(rawNow), masker)
	// A line that stays may be known as part of a secret on the new side alone.
	i, j := 0, 0
	for _, edit := range append(slices.Clip(edits), lcs.Diff{Start: len(old)}) {
		for ; i < edit.Start; i, j = i+1, j+1 {
			if strings.Count(now[j], "[masked") > strings.Count(old[i], "[masked") {
				old[i] = now[j]
			}
		}
		i, j = edit.End, edit.ReplEnd
	}
	maskReplaced(old, now, edits, gone)
	return unified(old, now, edits)
}

// maskLines masks the whole text at once, since a secret such as a private key spans lines.
func maskLines(text string, count int, masker *mask.Masker) []string {
	lines := slices.Collect(strings.Lines(masker.Text(text)))
	for len(lines) < count {
		lines = append(lines, "") // The last line was masked away whole.
	}
	return lines
}

// maskReplaced masks what a vault value replaces. The host's old value is a secret too,
// though it may be in no vault and have a name that gives nothing away.
func maskReplaced(old, now []string, edits []lcs.Diff, gone retired) {
	named := map[string]string{}
	for _, edit := range edits {
		for _, line := range now[edit.ReplStart:edit.ReplEnd] {
			if start, _, found := strings.Cut(line, labelled); found {
				named[nameOf(start)] = line
			}
		}
	}
	for _, edit := range edits {
		// A value alone on its line can only be paired with the lines that it displaces.
		alone := slices.ContainsFunc(now[edit.ReplStart:edit.ReplEnd], func(line string) bool {
			start, _, found := strings.Cut(line, labelled)
			return found && nameOf(start) == ""
		})
		for i := edit.Start; i < edit.End; i++ {
			line := old[i]
			if name := nameOf(line); name != "" && named[name] != "" {
				old[i] = maskLike(line, named[name])
			} else if alone && !strings.Contains(line, "[masked") && strings.TrimSpace(line) != "" {
				old[i] = mask.Marker + ending(line)
			}
			if old[i] != line {
				gone[strings.TrimSuffix(line, "\n")] = strings.TrimSuffix(old[i], "\n")
			}
		}
	}
}

// nameOf returns the first word of a line, which names its setting. After a word
// that many lines share, such as "export", it is the second.
func nameOf(line string) string {
	for word := range strings.FieldsFuncSeq(line, func(r rune) bool { return strings.ContainsRune(" \t\r\n=:\"',(<>{", r) }) {
		if !slices.Contains([]string{"-", "export", "set", "define", "ENV", "Environment"}, word) {
			return word
		}
	}
	return ""
}

// maskLike masks the part of an old line where its replacement has secrets.
func maskLike(old, replacement string) string {
	if strings.Count(old, "[masked") >= strings.Count(replacement, labelled) {
		return old
	}
	start, _, _ := strings.Cut(replacement, labelled)
	if !strings.HasPrefix(old, start) {
		name := nameOf(old)
		start = old[:strings.Index(old, name)+len(name)] + " "
		return start + mask.Marker + ending(old)
	}
	_, end, _ := strings.Cut(replacement[strings.LastIndex(replacement, labelled):], "]")
	if end == "" || !strings.HasSuffix(old[len(start):], end) {
		end = ending(old)
	}
	return start + mask.Marker + end
}

func ending(line string) string { return line[len(strings.TrimRight(line, "\r\n")):] }

// unified writes edits in the form of api.Diff.Lines. Its lines end in a newline, but for a file's last.
func unified(old, now []string, edits []lcs.Diff) []string {
	var out []string
	write := func(sign string, lines []string) {
		for _, line := range lines {
			text, whole := strings.CutSuffix(line, "\n")
			out = append(out, sign+text)
			if !whole {
				out = append(out, noNewline)
			}
		}
	}
	for len(edits) > 0 {
		size := 1
		for size < len(edits) && edits[size].Start-edits[size-1].End <= 2*contextLines {
			size++
		}
		first, last := edits[0], edits[size-1]
		above, below := min(contextLines, first.Start), min(contextLines, len(old)-last.End)
		out = append(out, fmt.Sprintf("@@ -%s +%s @@", span(first.Start-above, last.End+below), span(first.ReplStart-above, last.ReplEnd+below)))
		at := first.Start - above
		for _, edit := range edits[:size] {
			write(" ", old[at:edit.Start])
			write("-", old[edit.Start:edit.End])
			write("+", now[edit.ReplStart:edit.ReplEnd])
			at = edit.End
		}
		write(" ", old[at:at+below])
		edits = edits[size:]
	}
	return out
}

func span(start, end int) string {
	if start == end {
		return fmt.Sprintf("%d,0", start)
	}
	return fmt.Sprintf("%d,%d", start+1, end-start)
}

// preparedLines gives a module's own account the form of api.Diff.Lines.
func preparedLines(text string) []string {
	var out []string
	for line := range strings.Lines(text) {
		line = strings.TrimSuffix(line, "\n")
		if !strings.HasPrefix(line, "@@") && strings.IndexAny(line, " +-") != 0 {
			line = " " + line
		}
		out = append(out, line)
	}
	return out
}
