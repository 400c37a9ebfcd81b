language: en
intents:
  heading:
    data:
      - sentences: ["heading {digit:degrees} {digit:degrees} {digit:degrees}"]
lists:
  digit:
    values:
      - {in: zero, out: "0"}
      - {in: one, out: "1"}
      - {in: two, out: "2"}
      - {in: three, out: "3"}
      - {in: four, out: "4"}
      - {in: five, out: "5"}
      - {in: six, out: "6"}
      - {in: seven, out: "7"}
      - {in: eight, out: "8"}
      - {in: nine, out: "9"}
