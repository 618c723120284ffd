# `npm run eval` runs these: on the built-in rules, or on the model that MODEL names.
start: node --import tsx --conditions=@bradk/source src/main.ts
repeat: 3
cases:
  - name: draws within the range that was asked for
    say: Pick a number between 700 and 799
    expect:
      matches: '\b7\d\d\b'
      tools: [{ name: random_number_generator, args: { min_value: 700, max_value: 799 }, times: 1 }]
      max-tokens: 4000
      max-seconds: 60

  - name: takes "greater than" to leave the bound out
    say: Generate a few numbers greater than 40
    expect:
      tools: [{ name: random_number_generator, args: { min_value: 41 } }]

  - name: knows what dice are
    say: Roll two dice
    expect:
      tools: [{ name: random_number_generator, args: { how_many: 2, min_value: 1, max_value: 6 } }]

  - name: draws nothing for another topic, and goes on
    turns:
      - say: What is the weather like?
        expect:
          tools: [{ name: random_number_generator, times: 0 }]
      - say: Pick a number between 1 and 100
        expect:
          tools: [random_number_generator]
