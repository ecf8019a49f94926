# Blue against orange in place of green against red, for a dark background.
plain: none
dim: "#9aa0a8"
strong: bold
accent: "#8fd3f4"
good: "#56b4e9"
warn: "#f0e442"
bad: "bold underline #f08a3c"
quote: "italic #e3a3c7"
added: "#56b4e9"
removed: "#e69f00"
added_word: "bold #000000 on #56b4e9"
removed_word: "bold #000000 on #e69f00"
key: "#8fd3f4"
string: none
literal: "#f0e442"
escaped: "#000000 on #e3a3c7"
match: "bold #000000 on #f0e442"
tab: "bold #000000 on #8fd3f4"
badge: "bold #000000 on #f0e442"
border: "#5a6068"
