# For a terminal with a dark background.
# The numbers are of the 256-colour palette, which ssh and tmux pass on unchanged.
plain: 253
dim: 246
strong: bold 255
accent: 74
good: 114
warn: 221
bad: bold 203
quote: italic 183
added: 114
removed: 210
added_word: bold 194 on 22
removed_word: bold 224 on 88
key: 111
string: 150
literal: 215
escaped: 234 on 183
match: bold 234 on 221
tab: bold 234 on 74
badge: bold 234 on 221
border: 240
