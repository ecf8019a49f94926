# Bright colours and nothing faint, for a black background.
# The numbers are of the 256-colour palette, which ssh and tmux pass on unchanged.
plain: 231
dim: 254
strong: bold 231
accent: bold 51
good: bold 47
warn: bold 226
bad: bold 231 on 124
quote: italic 219
added: 47
removed: 210
added_word: bold 16 on 47
removed_word: bold 16 on 210
key: bold 117
string: 231
literal: 226
escaped: bold 16 on 219
match: bold 16 on 226
tab: bold 16 on 231
badge: bold 16 on 226
border: 231
