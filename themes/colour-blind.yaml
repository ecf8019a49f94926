# Blue against orange in place of green against red, for a dark background.
# The numbers are of the 256-colour palette, which ssh and tmux pass on unchanged.
plain: none
dim: 247
strong: bold
accent: 153
good: 75
warn: 227
bad: bold underline 208
quote: italic 182
added: 75
removed: 214
added_word: bold 16 on 75
removed_word: bold 16 on 214
key: 153
string: none
literal: 227
escaped: 16 on 182
match: bold 16 on 227
tab: bold 16 on 153
badge: bold 16 on 227
border: 241
