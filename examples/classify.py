"""Each label's probability, with whole labels scored."""

from constrained import classify

EXAMPLES = [("Great value.", "positive"), ("It broke in a day.", "negative")]

if __name__ == "__main__":
    for text in ["I love this phone, it works perfectly.", "The soup was cold and awful."]:
        chances = classify(text, ["positive", "negative"], examples=EXAMPLES)
        print(text, {label: round(chance, 2) for label, chance in chances.items()})
