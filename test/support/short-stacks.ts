// The CDK takes a stack trace for every resource. Jest raises Node's 10 frames to 100, and maps each to its source.
Error.stackTraceLimit = 10;
