// Package themes holds the console's colour themes, and loads a user's own in the same way.
//
// A theme is a YAML mapping from role to look. Roles that it leaves out look as in terminal.yaml.
package themes

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"charm.land/lipgloss/v2"

	"hubd/internal/tui/text"
	"hubd/internal/tui/userfile"
)

// Default uses the terminal's own colours, and is the theme that reads well without any.
const Default = "terminal"

//go:embed *.yaml
var builtIn embed.FS

// Names lists the built-in themes.
func Names() []string {
	names, _ := fs.Glob(builtIn, "*.yaml") // the pattern is valid
	for i := range names {
		names[i] = strings.TrimSuffix(names[i], ".yaml")
	}
	return names
}

// Load returns the built-in theme with that name, or else the theme in that file.
func Load(name string) (*text.Styles, error) {
	styles := new(text.Styles)
	for _, layer := range []string{Default, name} {
		content, err := read(layer)
		if err == nil {
			err = apply(styles, content)
		}
		if err != nil {
			return nil, fmt.Errorf("theme %s: %w", layer, err)
		}
	}
	return styles, nil
}

func read(name string) (string, error) {
	if content, err := builtIn.ReadFile(name + ".yaml"); err == nil {
		return string(content), nil
	}
	content, err := userfile.Read(name)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("there is no such file, and the built-in themes are %s", strings.Join(Names(), ", "))
	}
	return content, err
}

func apply(styles *text.Styles, content string) error {
	roles := [text.RoleCount]string{
		text.Plain: "plain", text.Dim: "dim", text.Strong: "strong", text.Accent: "accent", text.Good: "good", text.Warn: "warn",
		text.Bad: "bad", text.Quote: "quote", text.Added: "added", text.Removed: "removed", text.AddedWord: "added_word",
		text.RemovedWord: "removed_word", text.Key: "key", text.String: "string", text.Literal: "literal",
		text.Escaped: "escaped", text.Match: "match", text.Tab: "tab", text.Badge: "badge", text.Border: "border",
	}
	if found := unquotedColour.FindString(content); found != "" {
		return fmt.Errorf("in `%s`, YAML takes the colour for a comment: put the look in quotes", found)
	}
	looks, err := userfile.Map[string](content, roles[:])
	for role, name := range roles {
		if look, set := looks[name]; set {
			if styles[role], err = sequence(look); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return err
}

// sequence turns a look such as "bold white on #005f00" into the escape sequence that starts it.
func sequence(look string) (string, error) {
	words := strings.Fields(look)
	if len(words) == 0 {
		return "", errors.New(`it is empty: write "none" for no style`)
	}
	style := lipgloss.NewStyle()
	attributes := map[string]func(lipgloss.Style, bool) lipgloss.Style{
		"bold": lipgloss.Style.Bold, "faint": lipgloss.Style.Faint, "italic": lipgloss.Style.Italic,
		"underline": lipgloss.Style.Underline, "reverse": lipgloss.Style.Reverse,
	}
	for i, word := range words {
		switch code := colour(word); {
		case attributes[word] != nil:
			style = attributes[word](style, true)
		case code != "" && i > 0 && words[i-1] == "on":
			style = style.Background(lipgloss.Color(code))
		case code != "":
			style = style.Foreground(lipgloss.Color(code))
		case word == "on" && (i+1 == len(words) || colour(words[i+1]) == ""):
			return "", errors.New(`"on" needs a colour after it`)
		case word != "on" && word != "none":
			return "", fmt.Errorf("%q is not a colour (red, bright-red, 0 to 255, #rrggbb) or bold, faint, italic, underline or reverse", word)
		}
	}
	start, _, _ := strings.Cut(style.Render("X"), "X")
	return start, nil
}

var (
	hexColour      = regexp.MustCompile(`^#[0-9a-fA-F]{6}$`)
	unquotedColour = regexp.MustCompile(`(?m)^\w+:[\w -]* #[0-9a-fA-F]{6}\b`)
)

// colour returns Lip Gloss's code for a word, or "" if it is no colour.
func colour(word string) string {
	name, bright := strings.CutPrefix(word, "bright-")
	if i := slices.Index([]string{"black", "red", "green", "yellow", "blue", "magenta", "cyan", "white"}, name); i >= 0 {
		if bright {
			i += 8
		}
		return strconv.Itoa(i)
	}
	if _, err := strconv.ParseUint(word, 10, 8); err == nil || hexColour.MatchString(word) {
		return word
	}
	return ""
}
