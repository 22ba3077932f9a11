import { App } from 'aws-cdk-lib';
import { SpotBatchStack } from './stack';

new SpotBatchStack(new App(), 'SpotBatch');
