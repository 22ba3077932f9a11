from aws_cdk import App

from workers_stack import WorkersStack

app = App()
WorkersStack(app, "Workers")
app.synth()
