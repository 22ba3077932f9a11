import { App } from 'aws-cdk-lib';
import { QueueWorkersStack } from './stack';

new QueueWorkersStack(new App(), 'QueueWorkers');
