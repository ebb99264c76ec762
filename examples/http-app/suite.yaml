name: http-app
# The application has its own logic and is sent only each case's input.
promptText: The shipping-support application in app.py.
provider: HTTP
endpoint: support
modelName: app.py
runConfig: {answerPath: answer}
cases: cases.csv
