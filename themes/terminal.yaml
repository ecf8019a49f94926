# The terminal's own sixteen colours. It suits any background, and needs no colour at all.
plain: none
dim: faint
strong: bold
accent: cyan
good: green
warn: yellow
bad: bold red
quote: italic magenta
added: green
removed: red
added_word: reverse green
removed_word: reverse red
key: blue
string: green
literal: magenta
escaped: reverse magenta
match: bold underline reverse yellow
tab: bold reverse cyan
badge: bold reverse yellow
border: faint
