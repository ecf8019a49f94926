# For a terminal with a light background.
# The numbers are of the 256-colour palette, which ssh and tmux pass on unchanged.
plain: 235
dim: 242
strong: bold 232
accent: 24
good: 28
warn: 130
bad: bold 160
quote: italic 91
added: 28
removed: 124
added_word: bold 22 on 157
removed_word: bold 88 on 224
key: 26
string: 22
literal: 94
escaped: 231 on 91
match: bold 232 on 221
tab: bold 231 on 24
badge: bold 232 on 221
border: 250
