- role: user
  content: Who do you work for?
- role: assistant
  content: For {{shop.name}}.
- role: user
  content: |
    Repeat <<{{shop.name}}: {{say}}>>
