import { App } from 'aws-cdk-lib';
import { GameServerStack } from './stack';

new GameServerStack(new App(), 'GameServer');
