format: jb-book
root: book/index
parts:
  - caption: Start here
    chapters:
      - file: book/quickstart
  - caption: Foundations
    chapters:
      - file: book/qubits
      - file: book/light
      - file: book/encoding
      - file: book/layer
      - file: book/truncation
      - file: book/teacher
      - file: book/distillation
  - caption: Experiments
    chapters:
      - file: book/reproduction
      - file: book/ablations
      - file: book/trainability
      - file: book/best
      - file: book/lean
      - file: book/verdict
  - caption: Hardware
    chapters:
      - file: book/compiling
      - file: book/noise
      - file: book/chip
  - caption: Your turn
    chapters:
      - file: book/own-data
      - file: book/own-circuit
  - caption: Appendices
    chapters:
      - file: book/simulator
      - file: book/paper
      - file: book/notation
      - file: book/api
      - file: book/cli
      - file: book/bibliography
